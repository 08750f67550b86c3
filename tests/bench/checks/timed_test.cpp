// The check of the timed work, on scripted arms.
#include "bench/checks/checker.hpp"
#include "tests/bench/checks/scripted_model.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace fuselab::bench {
namespace {

using Fault = std::function<void(std::vector<float>&, const Step&)>;

struct Timed {
    std::optional<Check> check;
    int later_starts = 0; // of the patch, beyond those of the checks and the rounds
};

/// tg48 in slices of 16, for four rounds. Their starts are numbers 2 to 5 of the patch and 1 to 4 of the
/// base.
Timed after_rounds(const ScriptedArm& base, const ScriptedArm& patch, CheckOptions options = {}) {
    constexpr int rounds = 4;
    ScriptedPair pair(base, patch, {{.generate = 48}});
    options.starts = 2;
    Checker checker(options);
    std::vector<Check> checks = checker.check(pair.pairing());
    std::vector<Both<std::vector<Sample>>> samples(rounds);
    for (int round = 0; round < rounds; ++round) {
        for (const Side side : both_sides) {
            const std::unique_ptr<Session> session = pair.start(side);
            for (const int position : {0, 16, 32}) {
                EXPECT_TRUE(session->time({{.generate = 16}, position, round + 1U, 48}));
            }
            samples[round][side] = session->take_samples();
        }
    }
    const int starts = pair.starts.patch;
    for (const auto& round : samples) {
        checker.check_rounds(checks, pair.pairing(), pair.cells.front(), round);
    }
    const auto timed = std::ranges::find(checks, CheckKind::timed, &Check::kind);
    return {timed == checks.end() ? std::nullopt : std::optional(*timed), pair.starts.patch - starts};
}

Fault reverse_when(const std::function<bool(const Step&)>& is_due) {
    return [=](std::vector<float>& logits, const Step& step) {
        if (is_due(step)) {
            std::ranges::reverse(logits);
        }
    };
}

Fault nudge_when(const std::function<bool(const Step&)>& is_due) {
    return [=](std::vector<float>& logits, const Step& step) { logits[0] += is_due(step) ? 1e-4F : 0; };
}

bool in_third_round(const Step& step) {
    return step.start == 4 && step.position == 20;
}

TEST(TimedWork, EveryRowIsComparedAtNoFurtherCost) {
    const Timed same = after_rounds({}, {});
    EXPECT_EQ(same.check->summary, "tg48: 192 rows, bit-identical");
    EXPECT_EQ(same.later_starts, 0);

    const Timed rounded = after_rounds({}, {nudge_when([](const Step&) { return true; })});
    EXPECT_EQ(rounded.check->summary, "tg48: 192 rows, within rounding");
    EXPECT_EQ(rounded.later_starts, 0);
}

TEST(TimedWork, OneEvaluationThatDoesNotRepeatIsWrong) {
    for (const Fault& fault : {reverse_when(in_third_round), nudge_when(in_third_round)}) {
        const Check check = *after_rounds({}, {fault}).check;
        EXPECT_TRUE(shows_wrong(check));
        EXPECT_EQ(check.first_difference, 20);
        EXPECT_THAT(check.summary, testing::HasSubstr("does not repeat itself"));
    }
}

TEST(TimedWork, AFlagAllowsRoundingThatVariesAndNoMore) {
    const CheckOptions atomics{.nondeterministic = true};
    EXPECT_EQ(after_rounds({}, {nudge_when(in_third_round)}, atomics).check->status, CheckStatus::passed);
    EXPECT_EQ(after_rounds({}, {reverse_when(in_third_round)}, atomics).check->status, CheckStatus::failed);
}

TEST(TimedWork, ABaseThatStraysIsNotBlamedOnThePatch) {
    EXPECT_EQ(after_rounds({reverse_when(in_third_round)}, {}).check->status, CheckStatus::flaky);
    EXPECT_EQ(after_rounds({nudge_when(in_third_round)}, {}).check->status, CheckStatus::passed);
}

TEST(TimedWork, ADepartureIsCheckedAgainWithItsOwnTokens) {
    const std::vector<float> row =
        ScriptedModel({}, 0).next(seeded_tokens(2, 0, 21, ScriptedModel::vocab), {});
    const auto for_that_input = [&](const Fault& fault) {
        return ScriptedArm{[&, fault](std::vector<float>& logits, const Step& step) {
            logits == row ? fault(logits, step) : void();
        }};
    };
    const auto always = [](const Step&) { return true; };
    EXPECT_THAT(after_rounds({}, for_that_input(reverse_when(always))).check->summary,
                testing::HasSubstr("checked again at batch 1, from position 20"));
    const Timed harmless = after_rounds({}, for_that_input(nudge_when(always)));
    EXPECT_EQ(harmless.check->status, CheckStatus::passed);
    EXPECT_GT(harmless.later_starts, 0);
}

TEST(TimedWork, WorkThatIsSkippedOnlyWhenTimedIsWrong) {
    const Check check = *after_rounds({}, {reverse_when([](const Step& step) { return step.timed; })}).check;
    EXPECT_TRUE(shows_wrong(check));
    EXPECT_THAT(check.summary, testing::HasSubstr("whenever it is timed"));
}

TEST(TimedWork, NothingComparedIsNoPass) {
    const ScriptedArm spoilt{[](std::vector<float>& logits, const Step& step) {
        if (step.timed) {
            std::ranges::fill(logits, NAN);
        }
    }};
    EXPECT_TRUE(is_missing(*after_rounds(spoilt, spoilt).check));
    EXPECT_TRUE(shows_wrong(*after_rounds({}, spoilt).check));
    EXPECT_EQ(after_rounds({}, {.gives_samples = false}).check, std::nullopt);
}

} // namespace
} // namespace fuselab::bench
