// The rules of the token and logit checks, on scripted arms.
#include "bench/checks/row_math.hpp"
#include "bench/checks/tolerance.hpp"
#include "tests/bench/checks/scripted_model.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

namespace fuselab::bench {
namespace {

using enum CheckStatus;
using Logits = std::vector<float>;
using testing::HasSubstr;

std::vector<Check> results_of(const ScriptedArm& base, const ScriptedArm& patch, CheckOptions options = {},
                              std::int64_t depth = 0, const std::vector<bench::Test>& tests = {}) {
    options.starts = options.starts.value_or(2);
    return check_outputs(ScriptedPair(base, patch, tests, depth).pairing(), options);
}

std::map<std::string, Check> checks_of(const ScriptedArm& base, const ScriptedArm& patch,
                                       const CheckOptions& options = {}, std::int64_t depth = 0,
                                       const std::vector<bench::Test>& tests = {}) {
    std::map<std::string, Check> checks;
    for (const Check& check : results_of(base, patch, options, depth, tests)) {
        checks[std::string(name_of(check.kind))] = check;
    }
    return checks;
}

/// Enough to turn the tie at position 50.
void round_differently(Logits& logits, const Step& /*step*/) {
    logits[1] += 0.002F;
}

void scramble(Logits& logits) {
    std::ranges::reverse(logits);
}

TEST(OutputChecks, IdenticalArmsPassBitForBit) {
    auto checks = checks_of({}, {}, {.parity = Parity::exact});
    EXPECT_EQ(checks.size(), 3);
    EXPECT_EQ(checks["tokens"].status, passed);
    EXPECT_EQ(checks["tokens"].first_difference, std::nullopt);
    EXPECT_EQ(checks["tokens"].figures.at("base_sha256"), checks["tokens"].figures.at("patch_sha256"));
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_THAT(checks["logits"].summary,
                testing::MatchesRegex("bit-identical at batches 1-9, [3-6][13579], 1?[0-9]+"));
    EXPECT_EQ(checks["repeat"].summary, "the patch gives the same bits in 2 starts");
}

TEST(OutputChecks, TokensMayPartAtANearTieUnlessParityIsExact) {
    auto checks = checks_of({}, {round_differently});
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_EQ(checks["tokens"].status, passed);
    EXPECT_THAT(checks["logits"].summary, testing::StartsWith("changed, within rounding"));
    EXPECT_EQ(checks["tokens"].first_difference, 19); // the longest prompt has 32 tokens
    EXPECT_NE(checks["tokens"].figures.at("base_sha256"), checks["tokens"].figures.at("patch_sha256"));
    EXPECT_EQ(checks_of({}, {round_differently}, {.kinds = {CheckKind::tokens}})["tokens"].status, passed);

    checks = checks_of({}, {round_differently}, {.parity = Parity::exact});
    EXPECT_EQ(checks["logits"].status, failed);
    EXPECT_EQ(checks["tokens"].status, failed);
}

TEST(OutputChecks, WithoutLogitsDifferingTokensFail) {
    auto checks = checks_of({.gives_logits = false}, {.alter = round_differently, .gives_logits = false});
    EXPECT_EQ(checks["logits"].status, not_run);
    EXPECT_EQ(checks["tokens"].status, failed);
}

TEST(OutputChecks, ANearTieDoesNotHideALaterFault) {
    const auto fault = [](Logits& logits, const Step& step) {
        round_differently(logits, step);
        if (step.generating && step.position >= 131) {
            scramble(logits);
        }
    };
    auto checks = checks_of({}, {fault});
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_EQ(checks["tokens"].status, failed);
    EXPECT_EQ(find<std::int64_t>(checks["tokens"].figures, "wrong_from"), 100);
}

TEST(OutputChecks, LogitsOutsideTheToleranceFailThoughTheTokensAgree) {
    const auto scale = [](float factor) {
        return [=](Logits& logits, const Step&) {
            std::ranges::for_each(logits, [&](float& logit) { logit *= factor; });
        };
    };
    auto checks = checks_of({}, {scale(1.5F)});
    EXPECT_EQ(checks["tokens"].status, passed);
    EXPECT_EQ(checks["logits"].status, failed);
    EXPECT_NEAR(*find<double>(checks["logits"].figures, "typical_error"), 0.5, 1e-6);
    EXPECT_EQ(checks_of({}, {scale(1.5F)}, {.tolerance_factor = 20})["logits"].status, passed);

    const auto between =
        static_cast<float>(1 + one_engine_tolerance.typical_error * (1 + two_engines_factor) / 2);
    EXPECT_EQ(checks_of({}, {scale(between)})["logits"].status, failed);
    EXPECT_EQ(checks_of({.family = Family::llama_cpp},
                        {.alter = scale(between), .family = Family::engine})["logits"]
                  .status,
              passed);
}

TEST(OutputChecks, OnlyAModelWithExpertsMayHaveAStrayRow) {
    const auto every = [](int period) {
        return [=](Logits& logits, const Step& step) {
            step.position % period == period - 1 ? scramble(logits) : void();
        };
    };
    auto checks = checks_of({}, {every(60)});
    EXPECT_EQ(checks["logits"].first_difference, 59);
    checks = checks_of({.experts = 8}, {every(60)});
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_EQ(checks["tokens"].status, passed);
    EXPECT_EQ(checks_of({.experts = 8}, {every(8)})["logits"].status, failed);
}

TEST(OutputChecks, AFaultAtOneBatchSizeIsFoundAndNamed) {
    for (const int batch : {1, 2, 3, 4, 5, 6, 7, 8, 9}) {
        const auto fault = [&](Logits& logits, const Step& step) {
            step.batch == batch ? scramble(logits) : void();
        };
        const Check logits = checks_of({}, {fault})["logits"];
        EXPECT_EQ(logits.status, failed);
        EXPECT_EQ(find<std::int64_t>(logits.figures, "failed_batch"), batch);
    }
}

TEST(OutputChecks, EachCellsOwnShapesAreChecked) {
    const std::vector<std::pair<bench::Test, std::function<bool(const Step&)>>> faults{
        {{.prompt = 64}, [](const Step& step) { return step.batch == 64 && step.rows == 1; }},
        {{.prompt = 20}, [](const Step& step) { return step.batch == 20; }},
        {{.prompt = 900}, [](const Step& step) { return step.position >= 800; }},
        {{.generate = 128}, [](const Step& step) { return step.context == 128; }},
        {{.generate = 256}, [](const Step& step) { return step.position == 255; }},
        {{.prompt = 200, .generate = 4}, [](const Step& step) { return step.position == 203; }}};
    for (const auto& [test, when] : faults) {
        const ScriptedArm patch{[&, &is_due = when](Logits& logits, const Step& step) {
            is_due(step) ? scramble(logits) : void();
        }};
        EXPECT_EQ(checks_of({}, patch)["logits"].status, passed) << test.name();
        EXPECT_EQ(checks_of({}, patch, {}, 0, {test})["logits"].status, failed) << test.name();
    }
}

TEST(OutputChecks, RaggedSizesAndTokensFollowTheSeedWhichIsRecorded) {
    const auto ragged = [](Logits& logits, const Step& step) {
        step.batch > 32 && step.batch % 2 == 1 ? scramble(logits) : void();
    };
    std::set<std::string> batches;
    for (std::uint32_t seed = 0; seed < 4; ++seed) {
        const Check logits = checks_of({}, {ragged}, {.seed = seed})["logits"];
        EXPECT_EQ(logits.status, failed);
        EXPECT_EQ(find<std::int64_t>(logits.figures, "seed"), seed);
        EXPECT_EQ(logits, checks_of({}, {ragged}, {.seed = seed})["logits"]);
        batches.insert(*find<std::string>(logits.figures, "batches"));
    }
    EXPECT_GT(batches.size(), 1);
}

TEST(OutputChecks, SeveralSequencesAreCheckedWhereBothArmsHaveThem) {
    const auto leak = [](Logits& logits, const Step& step) {
        step.sequences > 2 ? scramble(logits) : void();
    };
    const ScriptedArm server{.has_sequences = true};
    EXPECT_THAT(checks_of(server, server)["logits"].summary, HasSubstr("in 4 sequences"));
    EXPECT_THAT(checks_of(server, {.alter = leak, .has_sequences = true})["logits"].summary,
                HasSubstr("at batch 4 of 4 sequences"));
    EXPECT_EQ(checks_of({}, server)["logits"].status, passed);
    EXPECT_EQ(checks_of(server, {.family = Family::engine})["logits"].status, passed);
    EXPECT_TRUE(is_unanswered(checks_of(server, {})["logits"]));
}

TEST(OutputChecks, APatchMustRepeatItselfWhereTheBaseDoes) {
    const auto in_start = [](int start, const std::function<void(Logits&)>& fault) {
        return ScriptedArm{
            [=](Logits& logits, const Step& step) { step.start == start ? fault(logits) : void(); }};
    };
    const auto nudge = [](Logits& logits) { logits[5] += 1e-5F; };
    const auto repeat_of = [](const ScriptedArm& base, const ScriptedArm& patch,
                              const CheckOptions& options) {
        return checks_of(base, patch, options)["repeat"];
    };
    EXPECT_EQ(repeat_of({}, in_start(1, nudge), {}).status, failed);
    EXPECT_EQ(repeat_of({}, in_start(1, nudge), {.nondeterministic = true}).status, passed);
    EXPECT_EQ(repeat_of({}, in_start(1, scramble), {.nondeterministic = true}).status, failed);
    EXPECT_EQ(repeat_of(in_start(1, nudge), in_start(1, nudge), {}).status, flaky);
    EXPECT_EQ(repeat_of(in_start(1, nudge), in_start(1, scramble), {}).status, failed);
    EXPECT_THAT(repeat_of({}, in_start(6, scramble), {.starts = 16}).summary,
                HasSubstr("start 7 of the patch"));
    EXPECT_EQ(repeat_of(in_start(5, nudge), in_start(6, nudge), {.starts = 16}).status, flaky);
}

TEST(OutputChecks, ALateFaultNeedsALongerCheckOrADepth) {
    const auto late = [](Logits& logits, const Step& step) {
        step.position >= 331 ? scramble(logits) : void();
    };
    auto checks = checks_of({}, {late});
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_EQ(find<std::int64_t>(checks["logits"].figures, "positions"), 160);

    checks = checks_of({}, {late}, {.tokens = 400});
    EXPECT_EQ(checks["tokens"].first_difference, 300);
    EXPECT_EQ(checks["logits"].first_difference, 331);
    for (const bool knows : {true, false}) {
        checks = checks_of({.knows_prefix_and_last = knows}, {.alter = late, .knows_prefix_and_last = knows},
                           {}, 300);
        EXPECT_EQ(checks["logits"].status, failed);
        EXPECT_EQ(checks["logits"].first_difference, 331);
    }
    EXPECT_EQ(checks_of({.knows_prefix_and_last = false}, {}, {}, 300)["logits"].status, not_run);
}

TEST(OutputChecks, NanFailsWhoeverHasIt) {
    const auto poison = [](Logits& logits, const Step& step) {
        logits[9] = step.batch == 2 ? NAN : logits[9];
    };
    EXPECT_EQ(checks_of({}, {poison})["logits"].status, failed);
    EXPECT_EQ(checks_of({poison}, {poison})["logits"].status, preexisting);
    EXPECT_FALSE(is_missing(checks_of({poison}, {poison})["logits"]));

    const auto all = [](Logits& logits, const Step&) { logits[9] = NAN; };
    EXPECT_THAT(results_of({all}, {all}),
                testing::AllOf(testing::SizeIs(2), testing::Each(testing::Truly(is_missing))));

    const auto mask = [](Logits& logits, const Step&) { logits[9] = -INFINITY; };
    EXPECT_EQ(checks_of({mask}, {mask})["logits"].status, passed);
    EXPECT_EQ(checks_of({}, {mask})["logits"].status, failed);
}

TEST(OutputChecks, ABaseThatDoesNotRepeatItselfIsNotBlamedOnThePatch) {
    int calls = 0;
    const auto every_call = [&](Logits& logits, const Step&) {
        std::ranges::rotate(logits, logits.begin() + ++calls % 61);
    };
    const auto every_start = [](Logits& logits, const Step& step) {
        std::ranges::rotate(logits, logits.begin() + step.start + 1);
    };
    for (const ScriptedArm& base : {ScriptedArm{every_call}, ScriptedArm{every_start}}) {
        auto checks = checks_of(base, {});
        EXPECT_EQ(checks["tokens"].status, flaky);
        EXPECT_EQ(checks["logits"].status, flaky);
    }
}

TEST(OutputChecks, NoiseInTheBasesLastBitsExcusesNoGrossFault) {
    const auto noisy = [](Logits& logits, const Step& step) {
        logits[1] += 0.002F * static_cast<float>(step.start);
    };
    const auto wrong = [](Logits& logits, const Step&) { scramble(logits); };
    EXPECT_EQ(checks_of({noisy}, {wrong})["tokens"].status, failed);
    EXPECT_EQ(checks_of({noisy}, {wrong}, {.parity = Parity::exact})["logits"].status, failed);
    EXPECT_EQ(checks_of({noisy}, {round_differently}, {.parity = Parity::exact})["logits"].status, flaky);
}

TEST(OutputChecks, ABaseJustOutsideTheToleranceExcusesItsLikeAndNoGrossFault) {
    const auto drift = [](Logits& logits, const Step& step) {
        std::ranges::for_each(logits,
                              [&](float& logit) { logit *= 1 + 0.15F * static_cast<float>(step.start); });
    };
    const auto alike = [](Logits& logits, const Step&) {
        std::ranges::for_each(logits, [](float& logit) { logit *= 1.2F; });
    };
    const auto wrong = [](Logits& logits, const Step&) { scramble(logits); };
    const Check excused = checks_of({drift}, {alike})["logits"];
    EXPECT_EQ(excused.status, flaky);
    EXPECT_THAT(excused.summary,
                testing::AllOf(HasSubstr("typical error 0.15"), HasSubstr("typical error 0.2")));
    EXPECT_EQ(checks_of({drift}, {wrong})["logits"].status, failed);
}

TEST(OutputChecks, ABaseThatWaversLateDoesNotExcuseTokensWrongFromTheStart) {
    int calls = 0;
    const auto wavers = [&](Logits& logits, const Step& step) {
        if (step.position >= 120) {
            std::ranges::rotate(logits, logits.begin() + ++calls % 61);
        }
    };
    const auto wrong = [](Logits& logits, const Step&) { scramble(logits); };
    const ScriptedArm base{.alter = wavers, .gives_logits = false};
    EXPECT_EQ(checks_of(base, base)["tokens"].status, flaky);
    EXPECT_EQ(checks_of(base, {.alter = wrong, .gives_logits = false})["tokens"].status, failed);
}

TEST(OutputChecks, APatchThatRunsOutOfMemoryIsTriedAloneAndThenBlamed) {
    EXPECT_EQ(checks_of({}, {.starts_short_of_memory = 1})["logits"].status, passed);
    EXPECT_EQ(checks_of({}, {.starts_short_of_memory = 9})["logits"].status, failed);
    EXPECT_EQ(checks_of({.starts_short_of_memory = 9}, {.starts_short_of_memory = 9})["logits"].status,
              not_run);
}

TEST(OutputChecks, ABaseWithNoRoomForSeveralSequencesIsTriedAlone) {
    const ScriptedArm base{
        .has_sequences = true, .starts_short_of_memory = 1, .only_sequences_are_short = true};
    const auto wrong = [](std::vector<float>& logits, const Step& step) {
        logits[0] += step.sequences > 1 ? 100 : 0;
    };
    EXPECT_EQ(checks_of(base, {.alter = wrong, .has_sequences = true})["logits"].status, failed);
}

TEST(OutputChecks, CrashesAreThePatchsOnlyWhereTheBaseHasNone) {
    const Check crashed = checks_of({}, {.crashes_at_batch = 4})["logits"];
    EXPECT_TRUE(is_unanswered(crashed));
    EXPECT_EQ(crashed.summary, "the patch: illegal memory access (at batch 4)");
    EXPECT_EQ(checks_of({.crashes_at_batch = 4}, {.crashes_at_batch = 4})["logits"].status, preexisting);
    EXPECT_EQ(checks_of({}, {.aborts_at_exit = true})["exit"].status, failed);
    EXPECT_EQ(checks_of({.aborts_at_exit = true}, {.aborts_at_exit = true})["exit"].status, preexisting);
}

TEST(OutputChecks, WhatCouldNotBeAskedIsNeverAPass) {
    using testing::Each;
    using testing::Truly;
    const auto both = [](auto matcher) { return testing::AllOf(testing::SizeIs(2), Each(matcher)); };
    const auto silent = [](Family family) {
        return ScriptedArm{.gives_tokens = false, .gives_logits = false, .family = family};
    };
    const auto is_left_out = [](const Check& check) { return check.status == not_run && !is_missing(check); };
    const ScriptedArm own = silent(Family::other);
    EXPECT_THAT(results_of(own, own), both(Truly(is_left_out)));
    EXPECT_THAT(results_of({.family = Family::engine}, own), both(Truly(is_left_out)));
    EXPECT_THAT(results_of(own, {.family = Family::engine}), both(Truly(is_left_out)));
    EXPECT_THAT(results_of(own, own, {.named = default_checks()}), both(Truly(is_missing)));
    EXPECT_THAT(results_of(silent(Family::llama_cpp), silent(Family::llama_cpp)), both(Truly(is_missing)));
    EXPECT_THAT(results_of({.loads = false}, {}), both(Truly(is_missing)));
    EXPECT_THAT(results_of({}, own), both(Truly(is_unanswered)));
    EXPECT_THAT(results_of({}, {.loads = false}), both(Truly(is_unanswered)));
    EXPECT_TRUE(results_of({}, {}, {.kinds = {}}).empty());
}

TEST(OutputChecks, ATextGivesEachArmsPerplexity) {
    const auto flatten = [](Logits& logits, const Step&) { std::ranges::fill(logits, 1.0F); };
    const Check logits = checks_of({}, {flatten}, {.text = "[5, 6, 7, 8]\n"})["logits"];
    EXPECT_NEAR(*find<double>(logits.figures, "patch_perplexity"), ScriptedModel::vocab, 1e-9);
    EXPECT_GT(*find<double>(logits.figures, "base_perplexity"), 1);
    EXPECT_EQ(find<std::int64_t>(logits.figures, "text_tokens"), 4);
    EXPECT_THAT(checks_of({}, {}, {.text = "words"})["logits"].summary, HasSubstr("a token for each byte"));
    EXPECT_THROW(checks_of({}, {}, {.text = "5 64"}), Error);
    EXPECT_THROW(checks_of({}, {}, {.text = "5"}), Error);
}

TEST(RowMath, AgreesWithValuesWorkedByHand) {
    const Logits base{0, std::log(3.0F)}; // probabilities 1/4 and 3/4
    const Logits patch{5, 5};             // 1/2 each
    const RowDifference row = difference(base, patch);
    EXPECT_NEAR(row.divergence, 0.25 * std::log(0.5) + 0.75 * std::log(1.5), 1e-7);
    EXPECT_NEAR(row.error, 1, 1e-6);
    EXPECT_EQ(row.largest_difference, 5);
    EXPECT_FALSE(row.same_top);
    EXPECT_NEAR(shortfall(base, 0), 2, 1e-6);
    EXPECT_NEAR(surprise(base, 0), std::log(4), 1e-7);
    EXPECT_EQ(difference(Logits{0, 1}, Logits{8, 9}).error, 0);
}

} // namespace
} // namespace fuselab::bench
