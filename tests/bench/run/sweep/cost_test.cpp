// What arms cost beside their speed, from the pilot to the headline.
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

class Cost : public ::testing::Test {
protected:
    Cost() { rig.add_card(80'000'000'000); }

    bench::Run run_with(const ArmScript& patch) { return rig.run({like_a_gpu(1, 1), patch}); }

    ScriptedRig rig;
};

TEST_F(Cost, OfAHungryPatchStandsBesideItsVerdict) {
    ArmScript patch = like_a_gpu(1.03, 2);
    patch.appetite = {.host_bytes = 400'000'000,
                      .device_bytes = 21'200'000'000,
                      .host_leak_bytes = 200'000,
                      .extra_load_seconds = [](int) { return 2; }};
    patch.seconds = [usual = patch.seconds](const Request& request) {
        return *usual(request) + (request.number == 0 ? 5 : 0);
    };
    const auto run = run_with(patch);
    const Heading heading = headline(run);
    EXPECT_EQ(heading.title.content, "Verdict: faster");
    for (const char* news : {"host memory 100 MB → 4", "device memory 5.3 GB → 21.2 GB",
                             "host memory growth none → 200 kB a request", "load 1.0 s → 3.0 s",
                             "first request 0.044 s → 5.0 s"}) {
        EXPECT_THAT(heading.detail, ::testing::HasSubstr(news));
    }
    EXPECT_THAT(to_terminal(run_document(run, Detail::screen), Colour::off),
                ::testing::ContainsRegex("device memory +pp512 +5.3 GB +21.2 GB +more"));
    EXPECT_EQ(run_json(run)["cells"][1]["costs"]["device_memory_bytes"],
              nlohmann::ordered_json({{"base", 5.3e9}, {"patch", 21.2e9}, {"material", true}}));
}

TEST_F(Cost, OfEqualArmsIsMeasuredAndIsNoNews) {
    const auto run = run_with(like_a_gpu(1, 2));
    EXPECT_EQ(headline(run).detail, "2 cells: 2 same");
    EXPECT_EQ(run.cells[0].costs.patch.size(), all_cost_kinds.size());
    EXPECT_THAT(to_markdown(run_document(run, Detail::full)), ::testing::HasSubstr("energy for a token"));
}

TEST_F(Cost, OfEnergyIsEachArmsOwn) {
    ArmScript patch = like_a_gpu(1, 2);
    patch.appetite.watts = 500;
    const auto run = run_with(patch);
    const Both<ArmCosts>& costs = run.cells[1].costs;
    EXPECT_NEAR(costs.base.at(CostKind::energy), 400 / 336.5, 0.01);
    EXPECT_NEAR(costs.patch.at(CostKind::energy), 500 / 336.5, 0.01);
    EXPECT_THAT(headline(run).detail, ::testing::HasSubstr("energy for a token"));
}

TEST_F(Cost, OfALeakOnTheCardIsLaidToTheArmThatLeaks) {
    ArmScript patch = like_a_gpu(1, 2);
    patch.appetite.device_leak_bytes = 2'000'000;
    const auto run = run_with(patch);
    EXPECT_EQ(run.cells[0].costs.base.at(CostKind::device_growth), 0);
    EXPECT_EQ(run.cells[0].costs.patch.at(CostKind::device_growth), 2e6);
}

TEST_F(Cost, OfAnotherProgramOnTheCardIsLaidToNoArm) {
    ArmScript patch = like_a_gpu(1, 2);
    patch.seconds = [&, usual = patch.seconds](const Request& request) {
        *rig.card->reading.used_memory_bytes += request.start == 0 ? 2'000'000 : 0; // and never given back
        return usual(request);
    };
    const auto run = run_with(patch);
    EXPECT_EQ(headline(run).detail, "2 cells: 2 same");
    EXPECT_TRUE(run_json(run)["cells"][0]["costs"]["device_memory_bytes"]["patch"].is_null());
}

TEST_F(Cost, OfAColdDiskIsNotTheArms) {
    ArmScript patch = like_a_gpu(1, 2);
    patch.appetite.extra_load_seconds = [](int start) { return start == 0 ? 9 : 0; };
    EXPECT_EQ(run_with(patch).cells[0].costs.patch.at(CostKind::load), 1);
}

TEST_F(Cost, OfWaitingForAnotherArmsLoadIsNotTheArms) {
    rig.load_seconds_for_each_other = 2;
    rig.timing.resident_arms = 4;
    const auto run = rig.run({like_a_gpu(1, 1), like_a_gpu(1, 2), like_a_gpu(1, 3), like_a_gpu(1, 4)});
    for (const Cell& cell : run.cells) {
        EXPECT_EQ(cell.costs.base.at(CostKind::load), 1);
        EXPECT_EQ(cell.costs.patch.at(CostKind::load), 1);
    }
}

TEST(Costs, WithNoCardToReadAreTheArmsOwnWordOrUnknown) {
    const auto reporting = [](std::int64_t bytes) {
        ArmScript script = at_speed(1000);
        script.load = [=](int) { return Properties{{"memory_bytes", bytes}}; };
        return script;
    };
    const auto run = ScriptedRig().run({reporting(4'900'000'000), reporting(7'900'000'000)});
    EXPECT_THAT(headline(run).detail, ::testing::EndsWith("; device memory 4.9 GB → 7.9 GB"));
    EXPECT_TRUE(run_json(run)["cells"][0]["costs"]["joules_per_token"]["patch"].is_null());
}

TEST(Costs, AProcessorThatIsSlowForAWhileIsNoNews) {
    ArmScript unlucky = at_speed(512);
    unlucky.seconds = [usual = unlucky.seconds](const Request& request) {
        return *usual(request) * (request.start < 3 && request.number == 0 ? 1.6 : 1);
    };
    ScriptedRig rig;
    rig.timing.max_blocks = 1;
    EXPECT_THAT(headline(rig.run({unlucky, at_speed(512)})).detail,
                ::testing::Not(::testing::HasSubstr("first request")));
}

TEST(Costs, AFirstRequestThatOnlyFollowsTheSpeedIsNoNews) {
    const auto run = ScriptedRig().run({at_speed(100), at_speed(200)});
    EXPECT_EQ(headline(run).detail, "2 cells: 2 faster");
}

} // namespace
} // namespace fuselab::bench
