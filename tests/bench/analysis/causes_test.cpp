#include "bench/core/names.hpp"
#include "engine/base/error.hpp"
#include "tests/bench/analysis/sketch.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::analysis {
namespace {

using testing::ElementsAre;

const std::vector<Pattern> norm_mul{{"NORM", "MUL"}};

/// A site that fires, in slots from 20 on.
const std::string fired_site = "fx = NONE @20\n wf = NONE @29\n fn = NORM fx @21\n fm = MUL fn wf @21\n"
                               "> fused @20 @21 @29\n x = NONE @1\n w = NONE @9\n";
const std::string apart = "> norm @1 @2\n > mul @2 @9 @3\n";

Refusal only_refusal(const Account& account) {
    EXPECT_EQ(account.patterns.front().refusals.size(), 1);
    return account.patterns.front().refusals.at(0);
}

std::string_view inferred(const std::string& site) {
    const Account account(sketch(fired_site + site), norm_mul);
    EXPECT_EQ(account.patterns.front().matched, 2);
    EXPECT_EQ(account.patterns.front().fired, 1);
    EXPECT_FALSE(only_refusal(account).is_confirmed);
    return name_of(only_refusal(account).obstacle.reason);
}

TEST(Causes, AreInferredFromHowASiteDiffersFromOneThatFired) {
    EXPECT_EQ(inferred("n = NORM x @2\n v = RESHAPE n @2\n m = MUL v w @3\n" + apart), "view_between");
    EXPECT_EQ(
        inferred(
            "n = NORM x @2\n o = SQR x @4\n m = MUL n w @3\n > norm @1 @2\n > sqr @1 @4\n > mul @2 @9 @3"),
        "node_between");
    EXPECT_EQ(inferred("n = NORM x @2\n m = MUL n w @3\n o = SQR n @4\n" + apart + "> sqr @2 @4"),
              "second_reader");
    EXPECT_EQ(inferred("n = NORM x @2 output\n m = MUL n w @3\n" + apart), "is_output");
    EXPECT_EQ(inferred("n = NORM x @2\n m = MUL n w @1\n > norm @1 @2\n > mul @2 @9 @1"), "exact_alias");
    EXPECT_EQ(inferred("n = NORM x @2\n m = MUL n w @1+16\n > norm @1 @2\n > mul @2 @9 @1+16"),
              "partial_overlap");
    EXPECT_EQ(inferred("n = NORM x @2\n m = MUL n w 128 @1\n > norm @1 @2\n > mul @2 @9 @1"),
              "partial_overlap");
    EXPECT_EQ(inferred("w2 = NONE @8 :f16\n n = NORM x @2\n m = MUL n w2 @3\n > norm @1 @2\n > mul @2 @8 @3"),
              "type");
    EXPECT_EQ(inferred("w2 = NONE 1 @8\n n = NORM x @2\n m = MUL n w2 @3\n > norm @1 @2\n > mul @2 @8 @3"),
              "shape");
    EXPECT_EQ(inferred("a = SQR x @4\n n = NORM a @2\n m = MUL n w @3\n > sqr_norm @1 @2\n > mul @2 @9 @3"),
              "taken");
    EXPECT_EQ(inferred("n = NORM x @2\n m = MUL n w @3\n" + apart), "unknown");
}

/// Its second reader is harmless to the build below, and its overlap is not.
const std::string doubly_hindered = "p = NONE 64x4 @30\n wp = NONE @31\n x = MUL_MAT wp p @1\n w = NONE @9\n"
                                    "n = NORM x @2\n m = MUL n w @1+16\n o = SQR n @4\n"
                                    "> product @31 @30 @1\n > norm @1 @2\n > mul @2 @9 @1+16\n > sqr @2 @4";

/// Replays what the account wants, on a back end that fuses wherever `rule` allows.
template <class Rule>
Step replayed(Step step, Rule rule) {
    const Account first(step, norm_mul);
    for (Replay replay : replays_wanted(first)) {
        const Experiment experiment =
            experiment_on(first.graph, replay.nodes, replay.changes, Witness::tracer);
        const std::vector<Tensor>& tensors = experiment.tensors;
        const Tensor& norm = tensors[experiment.nodes[0]];
        const Tensor& product = tensors[experiment.nodes[1]];
        const Tensor& input = tensors[norm.sources[0]];
        constexpr Address weights = Address{1} << 40U;
        constexpr Address others = Address{2} << 40U;
        const Address weight = weights + tensors[product.sources[1]].address;
        std::vector<Launch> launches{
            {"fused", {}, {others + input.address, others + product.address, weight}}};
        if (!rule(input, product)) {
            launches = {{"norm", {}, {others + input.address, others + norm.address}},
                        {"mul", {}, {others + norm.address, weight, others + product.address}}};
        }
        if (tensors.back().op == "DUP") {
            launches.front().words.push_back(others + norm.address);
            launches.push_back({"memcpy", {}, {others + norm.address, others + tensors.back().address}});
        }
        replay.fired = fired_by_trace(experiment, weights, others, launches);
        step.replays.push_back(replay);
    }
    return step;
}

TEST(Causes, AReplayOverrulesWhatTheGraphSuggests) {
    const auto if_apart = [](const Tensor& input, const Tensor& output) { return !input.overlaps(output); };
    const Account account(replayed(sketch(doubly_hindered), if_apart), norm_mul);
    EXPECT_EQ(only_refusal(account).obstacle.reason, Reason::partial_overlap);
    EXPECT_TRUE(only_refusal(account).is_confirmed);
    EXPECT_THAT(only_refusal(account).fires_with, ElementsAre(Change::separate_buffers));
    EXPECT_THAT(replays_wanted(account), testing::IsEmpty());
    EXPECT_EQ(only_refusal(Account(sketch(doubly_hindered), norm_mul)).obstacle.reason,
              Reason::second_reader);
}

TEST(Causes, AReplayFindsARuleOnColumnsAndTwoRulesAtOnce) {
    const auto if_narrow = [](const Tensor& input, const Tensor&) { return input.sizes[1] == 1; };
    const Refusal narrow = only_refusal(Account(replayed(sketch(doubly_hindered), if_narrow), norm_mul));
    EXPECT_EQ(narrow.obstacle.reason, Reason::columns);
    EXPECT_THAT(narrow.fires_with, ElementsAre(Change::one_column));

    const auto if_both = [](const Tensor& input, const Tensor& output) {
        return input.sizes[1] == 1 && !input.overlaps(output);
    };
    EXPECT_THAT(only_refusal(Account(replayed(sketch(doubly_hindered), if_both), norm_mul)).fires_with,
                ElementsAre(Change::separate_buffers, Change::one_column));
}

TEST(Causes, AFusionThatFiresInNoFormIsConfirmedAbsent) {
    const auto never = [](const Tensor&, const Tensor&) { return false; };
    const Refusal refusal = only_refusal(Account(replayed(sketch(doubly_hindered), never), norm_mul));
    EXPECT_EQ(refusal.obstacle.reason, Reason::no_such_fusion);
    EXPECT_TRUE(refusal.is_confirmed);
}

TEST(Causes, WithNoTracerFiredComesFromAReplayOrIsUnknown) {
    Step step = sketch("x = NONE @1\n w = NONE @9\n n = NORM x @2\n m = MUL n w @2\n");
    EXPECT_EQ(Account(step, norm_mul).patterns.front().unknown.size(), 1);
    step.replays = replays_wanted(Account(step, {}));
    ASSERT_EQ(step.replays.size(), 1);
    step.replays.front().fired = true;
    const Account account(step, {});
    EXPECT_EQ(groups_text(account), "n+m:0");
    EXPECT_EQ(account.patterns.at(0).fired, 1);
}

TEST(Experiment, GivesACanaryItsOwnMemoryAndCannotReadOneThatMustBeWritten) {
    const Step step = sketch("x = NONE @1\n w = NONE @9\n n = NORM x @1\n m = MUL n w @1\n o = SQR n @4");
    const Graph graph(step.tensors);
    const std::vector<Id> site{2, 3};
    const Experiment as_it_is = experiment_on(graph, site, {}, Witness::canary);
    const Tensor& result = as_it_is.tensors[as_it_is.nodes[1]];
    EXPECT_EQ(result.address, as_it_is.tensors[0].address);
    EXPECT_FALSE(as_it_is.tensors[as_it_is.nodes[0]].overlaps(result));
    EXPECT_EQ(fired_by_canary(as_it_is, {}), std::nullopt);

    const Experiment alone = experiment_on(graph, site, {Change::one_reader}, Witness::canary);
    EXPECT_EQ(fired_by_canary(alone, {}), false);
    EXPECT_EQ(fired_by_canary(alone, std::span(alone.nodes).first(1)), true);
}

TEST(Experiment, KeepsASitesViewsInTheirPlacesAndTheirReadersOnThem) {
    const Step step = sketch(R"(x = NONE @1
                                p = SOFT_MAX x @2
                                rows = RESHAPE p 1x64 @2
                                order = ARGSORT p @3
                                best = VIEW order 8 @3
                                chosen = GET_ROWS rows best 1x8 @4
                                flat = RESHAPE chosen 8 @4
                                y = EXPERTS flat best @5)");
    const Experiment experiment =
        experiment_on(Graph(step.tensors), std::vector<Id>{1, 3, 5}, {}, Witness::tracer);
    std::vector<std::string> ops;
    std::ranges::transform(experiment.tensors, std::back_inserter(ops), &Tensor::op);
    EXPECT_THAT(ops,
                ElementsAre("NONE", "SOFT_MAX", "RESHAPE", "ARGSORT", "VIEW", "GET_ROWS", "RESHAPE", "DUP"));
    EXPECT_THAT(experiment.tensors.back().sources, ElementsAre(4));
}

TEST(Patterns, CountASiteOnceByItsLastNodeAndTakeBothProducts) {
    const Step step = sketch("x = NONE @1\n wg = NONE @8\n wu = NONE @9\n g = MUL_MAT wg x @2\n"
                             "u = MUL_MAT wu x @3\n y = SWIGLU g u @4\n");
    const Account account(step, {{parse_pattern("mul_mat, SwiGLU")}});
    EXPECT_EQ(account.patterns.front().matched, 1);
    EXPECT_THAT(account.patterns.front().unknown.at(0).nodes, ElementsAre(3, 4, 5));
    for (const char* text : {"", "ADD", "ADD,", "ADD,,MUL"}) {
        EXPECT_THROW(parse_pattern(text), Error) << text;
    }
}

const std::string two_products = "x = NONE @1\n r = NONE @6\n w = NONE @7\n wq = NONE @8\n wk = NONE @9\n"
                                 "a = ADD x r @2\n n = NORM a @3\n m = MUL n w @3\n q = MUL_MAT wq m @4\n"
                                 "k = MUL_MAT wk m @5\n";
const std::string product_launches = "> quantize @3 @50 1us\n > product @8 @50 @4 45us\n"
                                     "> quantize @3 @50 1us\n > product @9 @50 @5 45us\n";
const std::string unfused = two_products + "> add @1 @6 @2 2us\n > norm @2 @3 4us\n > mul @3 @7 @3 2us\n";

const Candidate& candidate_of(const Account& account, Opening kind, std::initializer_list<std::string> ops) {
    const auto found = std::ranges::find_if(account.candidates, [&](const Candidate& one) {
        return one.kind == kind && one.ops == Pattern(ops);
    });
    return account.candidates.at(found - account.candidates.begin());
}

TEST(Patterns, AKernelsNameSpellsOneWithTheOpsThatAreFusedBehindIt) {
    const Step step = sketch(two_products + "> add @1 @6 @2\n > norm @2 @3 @7\n" + product_launches);
    const auto spelt_by = [&](const char* kernel) {
        return Account(step, {{parse_pattern(kernel)}}).patterns[0].pattern;
    };
    EXPECT_THAT(spelt_by("k_add_norm_f32"), ElementsAre("ADD", "NORM", "MUL"));
    EXPECT_THAT(spelt_by("mul_mul_mat_vec"), ElementsAre("MUL", "MUL_MAT"));
    EXPECT_THROW(spelt_by("my_norm"), Error);
}

TEST(Candidates, SaveTheShorterLaunchesAndNeverAProductsOwnTime) {
    const Account account(sketch(unfused + product_launches), {});
    const Candidate& chain = candidate_of(account, Opening::chain, {"ADD", "NORM", "MUL"});
    EXPECT_EQ(&chain, &account.candidates.front());
    EXPECT_EQ(chain.saving.launches, 2);
    EXPECT_NEAR(chain.gain->high, 100 * 4.0 / 96, 1e-9);
    EXPECT_LT(chain.gain->low, chain.gain->high / 2);
    const Candidate& grouped = candidate_of(account, Opening::shared_activation, {"MUL_MAT", "MUL_MAT"});
    EXPECT_EQ(grouped.saving.launches, 2);
    EXPECT_EQ(grouped.saving.nanoseconds, 2000);
    const Candidate& once = candidate_of(account, Opening::repeated_conversion, {"MUL_MAT"});
    EXPECT_EQ(once.saving.launches, 1);
    EXPECT_GT(once.seconds_to_resolve, chain.seconds_to_resolve);
}

TEST(Candidates, CountTheGapsOfAStepThatWaitsForItsHost) {
    Step step = sketch(unfused + product_launches);
    step.timing = Timing{.step_seconds = 128e-6}; // 4 microseconds after each launch
    const Account account(step, {});
    EXPECT_NEAR(candidate_of(account, Opening::chain, {"ADD", "NORM", "MUL"}).gain->high, 100 * 12.0 / 116,
                1e-6);
}

TEST(Candidates, APatchsGainIsPredictedFromItsBasesTimes) {
    const Account base(sketch(unfused + product_launches), {});
    const Account patch(sketch(two_products + "> add @1 @6 @2\n > norm @2 @3 @7 90us\n" + product_launches),
                        {});
    EXPECT_NEAR(predicted_gain(base, patch)->high, 100 * 2.0 / 98, 1e-9);
    EXPECT_FALSE(predicted_gain(base, base));
}

} // namespace
} // namespace fuselab::bench::analysis
