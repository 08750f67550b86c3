#include "bench/measure/schedule/proof.hpp"
#include "bench/system/interrupt.hpp"
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

ArmScript failing_when(const std::function<bool(const Request&)>& when, Status status = Status::crashed) {
    return {[=](const Request& request) {
        return when(request) ? Outcome<double>(Failure{status, "boom"}) : request.work.test.tokens() / 1000.0;
    }};
}

ArmScript launching(LaunchCounts launches, double tokens_per_second = 1000) {
    ArmScript script = at_speed(tokens_per_second);
    script.launches = std::move(launches);
    return script;
}

class Failures : public ::testing::TestWithParam<Schedule> {
protected:
    Failures() { rig.timing.schedule = GetParam(); }

    ScriptedRig rig;
};

TEST_P(Failures, OfThePatchInOneCellLeaveTheOthersTimed) {
    const auto on_prompts = [](const Request& request) { return request.work.test.prompt > 0; };
    const auto run = rig.run({at_speed(1000), failing_when(on_prompts, Status::timeout)});
    EXPECT_EQ(run.cells[0].status(), Status::timeout);
    EXPECT_EQ(run.cells[0].failed_arm(), "patch");
    EXPECT_EQ(run.cells[1].judgement->verdict, Verdict::same);
    EXPECT_EQ(verdict_of(run), Verdict::broken);
}

TEST_P(Failures, InALateRoundStillBreakThePatch) {
    const auto late = [](const Request& request) {
        return request.start == 3 && request.work.test.prompt > 0;
    };
    const auto run = rig.run({at_speed(1000), failing_when(late)});
    EXPECT_EQ(run.cells[0].blocks.size(), 2U);
    EXPECT_FALSE(run.cells[0].timed());
    EXPECT_TRUE(run.cells[1].judgement->settled);
    EXPECT_EQ(verdict_of(run), Verdict::broken);
}

TEST_P(Failures, OfBothArmsAreNotThePatchsFault) {
    const auto deep = [](const Request& request) {
        return request.work.position + request.work.test.generate > 64;
    };
    const auto run = rig.run({failing_when(deep), failing_when(deep)});
    EXPECT_EQ(run.cells[1].failed_arm(), "both");
    EXPECT_EQ(verdict_of(run), Verdict::same);
}

TEST_P(Failures, OfTheBaseLeaveNothingMeasured) {
    const auto run = rig.run({failing_when([](const Request&) { return true; }), at_speed(1000)});
    EXPECT_EQ(run.cells[0].failed_arm(), "base");
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
}

TEST_P(Failures, OfMemoryOnThePatchAloneAreItsFault) {
    ArmScript hungry = at_speed(1000);
    hungry.load = [](int) { return Failure{Status::out_of_memory, "full"}; };
    const auto run = rig.run({at_speed(1000), hungry});
    EXPECT_EQ(run.cells[1].status(), Status::out_of_memory);
    EXPECT_EQ(verdict_of(run), Verdict::broken);
}

INSTANTIATE_TEST_SUITE_P(Schedules, Failures, ::testing::Values(Schedule::resident, Schedule::launch),
                         [](const auto& each) { return std::string(name_of(each.param)); });

TEST(Counting, FewerLaunchesYetSlowerIsSlower) {
    ScriptedRig rig;
    rig.census = {.expectations = {parse_expectation(ExpectationKind::replaces, "fused=norm")}};
    const auto run = rig.run({launching({{"norm", 8}, {"add", 8}}), launching({{"fused", 8}}, 970)});
    EXPECT_EQ(run.expectations.at(0).status, ExpectationStatus::holds);
    EXPECT_EQ(verdict_of(run), Verdict::slower);
    EXPECT_THAT(run.warnings, Not(Contains(HasSubstr("no sign"))));
}

TEST(Counting, AMisspeltSwitchShowsNoSignOfTheChange) {
    ScriptedRig rig;
    rig.census = {};
    auto run = rig.planned({launching({{"norm", 8}}), launching({{"norm", 8}})});
    run.arms[1].environment["GGML_FUSOIN"] = "1";
    sweep(run, rig.timing, rig.census, rig.rig());
    conclude(run, rig.census, rig.rig());
    EXPECT_THAT(run.warnings,
                Contains(::testing::AllOf(HasSubstr("no sign that the change ran"), HasSubstr("spelling"))));
}

TEST(Counting, AnExpectationIsJudgedForEachPatchAndNeverGuessed) {
    ScriptedRig rig;
    rig.timing.skipped = true;
    rig.census = {.expectations = {parse_expectation(ExpectationKind::fires, "fused")}};
    const ArmScript base = launching({{"norm", 8}});
    EXPECT_EQ(verdict_of(rig.run({base, launching({{"fused", 8}})})), Verdict::passed);
    EXPECT_EQ(verdict_of(rig.run({base, launching({{"fused", 8}}), base})), Verdict::not_fired);
    const auto uncounted = rig.run({base, at_speed(1000)});
    EXPECT_FALSE(uncounted.cells[0].census);
    EXPECT_EQ(verdict_of(uncounted), Verdict::not_measured);
    EXPECT_EQ(rig.blocks_saved, 0);
}

TEST(Counting, AnAblationTimesOnlyWhatChanges) {
    ScriptedRig rig;
    rig.census = {};
    rig.timing.only_changed_cells = true;
    const auto run = rig.run({launching({{"a", 2}}), launching({{"a", 2}}), launching({{"a", 1}})});
    EXPECT_TRUE(run.cells[0].blocks.empty());
    EXPECT_TRUE(run.cells[2].timed());
    EXPECT_EQ(verdict_of(run), Verdict::same);
}

TEST(Checking, AFailedCheckOutranksAGain) {
    ScriptedRig scripted;
    auto run = scripted.planned({at_speed(1000), at_speed(1050)});
    Rig rig = scripted.rig();
    rig.check = [](const CheckTarget& target) {
        return std::vector<Check>{{CheckKind::tokens, target.cells.front().id, CheckStatus::failed, 300}};
    };
    sweep(run, scripted.timing, scripted.census, rig);
    EXPECT_EQ(run.checks.size(), 1U);
    EXPECT_EQ(run.cells[0].judgement->verdict, Verdict::faster);
    EXPECT_EQ(verdict_of(run), Verdict::wrong);
}

TEST(Checking, ACensusIsNoPassWhileTheChecksAreStillToCome) {
    ScriptedRig scripted;
    scripted.timing.skipped = true;
    scripted.census.skipped = false;
    ArmScript counted = at_speed(1000);
    counted.launches = {{"norm", 1}};
    EXPECT_EQ(verdict_of(scripted.run({counted, counted})), Verdict::passed);

    auto run = scripted.planned({counted, counted});
    Rig rig = scripted.rig();
    rig.check = [](const CheckTarget&) -> std::vector<Check> { throw Interrupted(); };
    EXPECT_THROW(sweep(run, scripted.timing, scripted.census, rig), Interrupted);
    EXPECT_TRUE(run.cells[0].census);
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
}

TEST(Proof, AGpuCellOnTheCpuStopsTheRun) {
    const ArmScript on_cpu = on_device("CPU", at_speed(1000));
    EXPECT_THAT(
        [&] { ScriptedRig().run({on_cpu, on_device("CUDA0", at_speed(9000))}); },
        ThrowsMessage<Error>(HasSubstr("the base (arm0) ran on the CPU, although the patch ran on a GPU")));
    ScriptedRig rig;
    rig.matrix.sweeps["devices"] = {std::string("CUDA0")};
    EXPECT_THAT([&] { rig.run({on_cpu, on_cpu}); }, ThrowsMessage<Error>(HasSubstr("CUDA0 was asked for")));
    EXPECT_EQ(rig.blocks_saved, 0);
}

TEST(Proof, LibrariesThatAWrapperHidesAreNotTakenOnTrust) {
    ScriptedRig rig;
    auto run = rig.planned({at_speed(1000), at_speed(1000)});
    run.arms[1].family = Family::llama_cpp;
    run.arms[1].wrapper = {"env", "-i"};
    sweep(run, rig.timing, rig.census, rig.rig());
    conclude(run, rig.census, rig.rig());
    EXPECT_THAT(run.warnings, Contains(HasSubstr("could not be seen")));
}

TEST(Proof, TwoBuildsMustNotShareALibrary) {
    const auto verify = [](Both<std::string> folders, Both<std::string> libraries) {
        bench::Run run;
        run.cells.emplace_back().arms = {0, 1};
        for (const Side side : both_sides) {
            run.arms.push_back(
                {.folder = folders[side], .files = {{libraries[side], "sum"}, {"/lib/libc.so.6", "c"}}});
        }
        require_sound(run, run.cells[0]);
    };
    EXPECT_NO_THROW(verify({"/a", "/ab"}, {"/a/libggml.so", "/ab/libggml.so"}));
    EXPECT_NO_THROW(verify({"/a", "/a"}, {"/a/libggml.so", "/a/libggml.so"}));
    EXPECT_NO_THROW(verify({"/a", "/a/new"}, {"/a/libggml.so", "/a/new/libggml.so"}));
    EXPECT_THROW(verify({"/a", "/b"}, {"/a/libggml.so", "/a/libggml.so"}), Error);
    EXPECT_THROW(verify({"/a", "/b"}, {"/c/libllama.so", "/c/libllama.so"}), Error);
}

TEST(Proof, ARunThatWantsAGpuGivesNoVerdictOnTheCpu) {
    const auto verify = [](const Settings& settings, const std::string& library) {
        bench::Run run;
        run.arms.resize(2, Arm{.files = {{library, "sum"}}});
        Cell& cell = run.cells.emplace_back();
        cell.arms = {0, 1};
        cell.settings = settings;
        cell.loaded.base = cell.loaded.patch = {{"devices", std::string("CPU")}};
        require_sound(run, cell);
    };
    EXPECT_THROW(verify({{"gpu_layers", std::int64_t{99}}}, "libggml-cpu.so"), Error);
    EXPECT_THROW(verify({}, "libggml-cuda.so"), Error);
    EXPECT_NO_THROW(verify({}, "libggml-cpu.so"));
    EXPECT_NO_THROW(verify({{"gpu_layers", std::int64_t{0}}}, "libggml-cuda.so"));
    EXPECT_NO_THROW(verify({{"devices", std::string("CPU")}}, "libggml-cuda.so"));
}

TEST(RunVerdict, ChecksThatComparedNothingAreNoPass) {
    bench::Run run{.timing_asked = false};
    run.cells = {{.id = 1, .checked = true}};
    run.checks = {{.kind = CheckKind::tokens, .cell = 1, .status = CheckStatus::preexisting}};
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
    run.checks.push_back({.kind = CheckKind::ops,
                          .cell = 1,
                          .status = CheckStatus::preexisting,
                          .figures = {{"cases", std::int64_t{9}}}});
    EXPECT_EQ(verdict_of(run), Verdict::passed);
}

} // namespace
} // namespace fuselab::bench
