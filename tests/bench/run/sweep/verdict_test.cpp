// With no flags, a verdict is about all of the time and all of the cells.
#include "bench/report/wording.hpp"
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

/// 1% faster, but for a stall in every so many tokens of a process, which makes it 2% slower over all.
ArmScript stalling_every(int tokens, std::uint32_t seed) {
    ArmScript script = like_a_gpu(1.01, seed);
    script.seconds = [=, usual = script.seconds, done = 0](const Request& request) mutable {
        done = request.number == 0 ? 0 : done;
        const int before = std::exchange(done, done + request.work.test.tokens());
        const int stalls = done / tokens - before / tokens;
        return *usual(request) * (1 + 0.03 * stalls * tokens / request.work.test.tokens());
    };
    return script;
}

class LateStalls : public ::testing::TestWithParam<Schedule> {
protected:
    LateStalls() { rig.timing.schedule = GetParam(); }

    void expect_found(int tokens) {
        const auto run = rig.run({like_a_gpu(1, 1), stalling_every(tokens, 2)});
        EXPECT_EQ(verdict_of(run), Verdict::slower);
        EXPECT_NEAR(run.cells[0].judgement->estimate().change_percent, -2, 0.3);
        EXPECT_THAT(run.warnings, ::testing::Contains(::testing::HasSubstr("only long rounds")));
    }

    ScriptedRig rig;
};

TEST_P(LateStalls, AtEvery256thTokenOfAProcessAreSlower) {
    rig.matrix.prompts = {0};
    expect_found(256);
}

TEST_P(LateStalls, AtEvery64thPromptOfAProcessAreSlower) {
    rig.matrix.generations = {0};
    expect_found(64 * 512);
}

INSTANTIATE_TEST_SUITE_P(Schedules, LateStalls, ::testing::Values(Schedule::resident, Schedule::launch),
                         [](const auto& each) { return std::string(name_of(each.param)); });

TEST(Search, AQuickPromptIsRun350TimesBeforeItIsFaster) {
    ScriptedRig rig;
    rig.matrix.generations = {0};
    const auto run = rig.run({at_speed(25'000), at_speed(25'250)});
    EXPECT_EQ(verdict_of(run), Verdict::faster);
    EXPECT_GE(run.cells[0].exposure().in_all, 350 * 512);
    EXPECT_EQ(run.cells[0].exposure().in_one_start, 100 * 512);
}

TEST(Search, ASlowTestGetsOnlyOneRoundOfTwiceTheLength) {
    ScriptedRig rig;
    rig.matrix.generations = {0};
    const auto run = rig.run({at_speed(64), at_speed(66)});
    EXPECT_EQ(run.cells[0].exposure().in_all, (2 + 2 + 2 + 4) * 512);
}

TEST(Search, APlainGainWaitsNeitherForItNorForOtherCells) {
    ScriptedRig rig;
    rig.matrix.sweeps["ubatch"] = {std::int64_t{32},  std::int64_t{64},  std::int64_t{128},
                                   std::int64_t{256}, std::int64_t{512}, std::int64_t{1024}};
    for (const Cell& cell : rig.run({like_a_gpu(1, 1), like_a_gpu(2.74, 2)}).cells) {
        EXPECT_EQ(cell.judgement->verdict, Verdict::faster);
        EXPECT_EQ(cell.blocks.size(), 4U);
        EXPECT_LE(cell.exposure().in_one_start, 2 * cell.blocks.front().work);
    }
}

/// tg128 gains 3%, and pp512 is undecided.
Run gain_beside(const Estimate& undecided) {
    auto run = ScriptedRig().run({at_speed(10'000), at_speed(10'300)});
    run.cells[0].judgement = {.settled = true, .total = undecided};
    return run;
}

TEST(RunVerdict, AGainIsInconclusiveWhileAnotherCellMayHideALoss) {
    const auto run = gain_beside({-3, Interval{-6.2, 0.3}});
    EXPECT_EQ(verdict_of(run), Verdict::inconclusive);
    EXPECT_EQ(exit_status(verdict_of(run)), 0);
    EXPECT_THAT(
        headline(run).detail,
        ::testing::EndsWith("tg128 is faster at +3.00%, but pp512 is undecided at -3.00% (-6.20 to +0.30)"));
    EXPECT_EQ(verdict_of(gain_beside({5, std::nullopt})), Verdict::inconclusive);
}

TEST(RunVerdict, AnUndecidedCellThatCannotHideALossHoldsNothingUp) {
    EXPECT_EQ(verdict_of(gain_beside({0.3, Interval{-0.4, 1}})), Verdict::faster);
}

TEST(RunVerdict, ACellThatIsStillToBeTimedMayHideALoss) {
    auto run = gain_beside({});
    run.cells[0].judgement.reset();
    EXPECT_EQ(verdict_of(run), Verdict::inconclusive);
}

} // namespace
} // namespace fuselab::bench
