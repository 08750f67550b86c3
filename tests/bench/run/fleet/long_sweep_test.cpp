#include "bench/measure/schedule/forecast.hpp"
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> tests_left(Matrix matrix, const std::vector<std::string>& rules) {
    std::ranges::transform(rules, std::back_inserter(matrix.exclusions), parse_exclusion);
    const std::array<Both<std::size_t>, 1> pair{};
    std::vector<std::string> names;
    for (const Cell& cell : cells_of(matrix, pair)) {
        names.push_back(cell.model + " " + cell.test.name() + " " +
                        to_text(cell.settings.at("flash_attention")));
    }
    return names;
}

TEST(Exclusions, TakeOutTheCellsThatMatchEveryClause) {
    const Matrix matrix{
        .models = {"dir/Big.gguf"}, .controls = {"dense"}, .sweeps = {{"flash_attention", {true, false}}}};
    EXPECT_THAT(tests_left(matrix, {"Model = big*, test=pp*", "fa=0", "tensor_split=*"}),
                ElementsAre("dir/Big.gguf tg128 on", "dense pp512 on", "dense tg128 on"));
    EXPECT_THAT([&] { tests_left(matrix, {"test=*"}); },
                testing::ThrowsMessage<Error>(HasSubstr("leave no cell")));
    EXPECT_THROW(parse_exclusion("depth"), Error);
}

TEST(Controls, AGainOnAControlIsAWarningAndNoVerdict) {
    ScriptedRig script;
    script.matrix = {.controls = {"dense"}, .prompts = {0}};
    const bench::Run run = script.run({at_speed(100), at_speed(110)});
    EXPECT_EQ(run.cells[0].judgement->verdict, Verdict::faster);
    EXPECT_EQ(verdict_of(run), Verdict::inconclusive);
    EXPECT_THAT(run.warnings, Contains(HasSubstr("the control model changed too")));
}

TEST(Resuming, KeepsThePlanAndRepeatsNothing) {
    ScriptedRig script;
    script.timing.max_blocks = 2;
    int checks = 0;
    bench::Run run = script.planned({at_speed(1000), at_speed(1100)});
    Rig rig = script.rig();
    rig.check = [&](const CheckTarget&) { return std::vector<Check>{{CheckKind::tokens, ++checks}}; };
    sweep(run, script.timing, script.census, rig);
    const bench::Run first = run;

    const std::size_t requests = script.requests.size();
    sweep(run, script.timing, script.census, rig);
    EXPECT_EQ(script.requests.size(), requests);

    script.timing.max_blocks = 3;
    script.load_seconds = 0.001; // which would make another plan
    sweep(run, script.timing, script.census, rig);
    EXPECT_EQ(checks, 1);
    for (const Cell& cell : run.cells) {
        const Cell& before = first.cells[cell.id - 1];
        ASSERT_EQ(cell.blocks.size(), 3);
        EXPECT_EQ(cell.plan, before.plan);
        EXPECT_EQ(cell.schedule, before.schedule);
        EXPECT_EQ(cell.blocks[1], before.blocks[1]);
        EXPECT_EQ(cell.blocks[2].slices.size(), before.blocks[0].slices.size());
    }
}

TEST(Resuming, RetriesALostCellButNotACrashedOne) {
    ScriptedRig script;
    bench::Run run = script.planned({at_speed(1000), at_speed(1100)});
    run.cells[0].failures = {Failure{.lost = true}, Failure{.lost = true}};
    run.cells[1].failures.patch = Failure{};
    sweep(run, script.timing, script.census, script.rig());
    EXPECT_TRUE(run.cells[0].timed());
    EXPECT_EQ(run.cells[1].failed_arm(), "patch");
}

TEST(Resuming, RefusesAnotherKindOfGpu) {
    ScriptedRig script;
    script.timing.max_blocks = 1;
    std::string gpu = "H100";
    ArmScript arm = at_speed(1000);
    arm.load = [&](int) { return Properties{{"gpu", gpu}}; };
    bench::Run run = script.run({arm, arm});
    script.timing.max_blocks = 2;
    gpu = "H200";
    EXPECT_THAT([&] { sweep(run, script.timing, script.census, script.rig()); },
                testing::ThrowsMessage<Error>(HasSubstr("(H100) has changed")));
}

TEST(Forecasts, MoreCellsNeedMoreBlocksAndALimitBoundsAll) {
    ScriptedRig script;
    const Knowledge knowledge{[](const Cell&) { return 0.0; }, [](const Cell&) { return true; },
                              [](const Cell&) { return 2.0; }};
    script.matrix.prompts = {0};
    const Forecast one = forecast(script.planned({{}, {}}), script.timing, knowledge);
    EXPECT_EQ(one.cells[0].block_seconds, 5); // a pass of each arm, and their start
    EXPECT_EQ(one.fewest_blocks, 4);
    EXPECT_EQ(one.longest_seconds, 63 * 5 + 4); // and a second pass of each in the long block

    script.timing.limit_seconds = 60;
    const Forecast many = forecast(script.planned(std::vector<ArmScript>(31)), script.timing, knowledge);
    EXPECT_EQ(many.fewest_blocks, 6);
    EXPECT_EQ(many.longest_seconds, 60);
}

TEST(Forecasts, APreciseRunHasItsFirstIntervalLater) {
    ScriptedRig script;
    const Knowledge knowledge{[](const Cell&) { return 0.0; }, [](const Cell&) { return true; },
                              [](const Cell&) { return 2.0; }};
    script.matrix.prompts = {0};
    script.timing.precision_percent = 0.1;
    script.timing.series = Series::total;
    const int foreseen = forecast(script.planned({{}, {}}), script.timing, knowledge).fewest_blocks;
    EXPECT_EQ(foreseen, 5);
    EXPECT_EQ(std::ssize(script.run({at_speed(1000), at_speed(1000)}).cells[0].blocks), foreseen);
}

} // namespace
} // namespace fuselab::bench
