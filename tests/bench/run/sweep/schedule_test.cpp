#include "bench/measure/devices/pool.hpp"
#include "bench/system/files.hpp"
#include "tests/bench/measure/devices/scripted_device.hpp"
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

namespace fuselab::bench {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

double change_of(const Cell& cell) {
    return cell.judgement.value().estimate().change_percent;
}

TEST(Schedule, FindsEachDirectionAndSavesEveryBlock) {
    ScriptedRig rig;
    const auto run =
        rig.run({at_speed(10'000), at_speed(10'300), at_speed(9'800), at_speed(10'000), at_speed(9'980)});
    EXPECT_NEAR(change_of(run.cells[0]), 3, 1e-9);
    EXPECT_NEAR(run.cells[1].figures().base, 10'000, 1e-6);
    EXPECT_NEAR(run.cells[1].figures().patch, 10'300, 1e-6);
    EXPECT_EQ(run.cells[1].judgement->verdict, Verdict::faster);
    EXPECT_EQ(run.cells[2].judgement->verdict, Verdict::slower);
    EXPECT_EQ(run.cells[4].judgement->verdict, Verdict::same);
    EXPECT_TRUE(run.cells[6].judgement->below_delta);
    EXPECT_EQ(verdict_of(run), Verdict::slower);
    EXPECT_EQ(rig.blocks_saved, 8 * std::ssize(run.cells[0].blocks));
}

TEST(Schedule, AReadingOfTheCardSlowsNoTimedSlice) {
    const auto card = std::make_shared<ScriptedDevice>();
    int readings_felt = 0;
    const ArmScript arm =
        on_device("CUDA0", {[&](const Request& request) {
                      const bool was_just_read =
                          std::exchange(readings_felt, card->readings) != card->readings;
                      return request.work.test.tokens() / 330.0 + (was_just_read ? 0.0005 : 0);
                  }});
    const Vendor vendor{.back_end = "CUDA", .devices = {card}, .visible = [&](const EnvironmentChanges&) {
                            return Devices{card};
                        }};
    const ScratchFolder locks;
    ScriptedRig scripted;
    scripted.matrix.prompts = {0};
    scripted.matrix.sweeps["devices"] = {std::string("CUDA0")};
    bench::Run run = scripted.planned({arm, arm});
    Rig rig = scripted.rig();
    rig.pool = std::make_shared<DevicePool>(std::vector{vendor}, locks.path(), 0, [](const std::string&) {});
    sweep(run, scripted.timing, scripted.census, rig);

    ASSERT_FALSE(run.cells[0].blocks.empty());
    for (const Block& block : run.cells[0].blocks) {
        EXPECT_EQ(block.conditions.size(), 1U);
        EXPECT_EQ(block.slices.front().base, block.slices.front().patch);
    }
}

TEST(Schedule, PairsHaveEqualWorkInAbbaOrderOverWholePasses) {
    ScriptedRig rig;
    rig.matrix.prompts = {0};
    rig.matrix.generations = {100};
    rig.matrix.sweeps["depth"] = {std::int64_t{1000}};
    const auto run = rig.run({at_speed(1000), at_speed(1000)});
    const Block& block = run.cells[0].blocks[0];
    const std::vector<Request> requests = rig.requests_of_start(1);
    const auto timed = std::span(requests).last(2 * block.slices.size());
    ASSERT_GE(block.slices.size(), 32U);
    EXPECT_EQ(block.slices.size() % 2, 0U);
    EXPECT_EQ(requests[requests.size() - timed.size() - 1].arm, timed[0].arm)
        << "the warm-up ends with the leader";

    int position = 1000;
    for (std::size_t pair = 0; pair < block.slices.size(); ++pair) {
        const Side leader = pair % 2 == 0 ? block.first : other(block.first);
        EXPECT_EQ(timed[2 * pair].arm, run.arm(run.cells[0], leader).text);
        EXPECT_EQ(timed[2 * pair].work, timed[2 * pair + 1].work);
        EXPECT_EQ(timed[2 * pair].work.position, position);
        position += timed[2 * pair].work.test.generate;
        position = position == 1100 ? 1000 : position;
    }
    EXPECT_EQ(position, 1000);
}

TEST(Schedule, CellsShareRestartsAndEachArmLeadsOneOfEveryTwoRounds) {
    ScriptedRig rig;
    rig.timing.precision_percent = 1e-9;
    rig.timing.max_blocks = 12;
    const auto run = rig.run({at_speed(1000), at_speed(1000)});
    EXPECT_EQ(rig.starts["arm0"], 1 + 12);
    const std::vector<Block>& blocks = run.cells[1].blocks;
    std::set<Side> tossed;
    for (std::size_t i = 0; i < blocks.size(); i += 2) {
        tossed.insert(blocks[i].first);
        EXPECT_EQ(blocks.at(i + 1).first, other(blocks[i].first));
    }
    EXPECT_EQ(tossed.size(), 2U);
}

/// Identical arms, on a host that slows whichever of them starts first by 2%.
Run run_where_leading_costs() {
    const auto arm = [](bool& leads) {
        return ArmScript{[&leads](const Request& request) {
                             return request.work.test.tokens() * (leads ? 1.02e-3 : 1e-3);
                         },
                         [&leads](int others) {
                             leads = others == 0;
                             return Properties{};
                         }};
    };
    ScriptedRig rig;
    rig.timing.series = Series::total;
    Both<bool> leads{};
    return rig.run({arm(leads.base), arm(leads.patch)});
}

TEST(Schedule, ALeadersHandicapIsTakenOutByDefault) {
    const auto run = run_where_leading_costs();
    EXPECT_EQ(verdict_of(run), Verdict::same);
    EXPECT_NEAR(change_of(run.cells[0]), 0, 1e-9);
}

/// Its decoding is 0.5% slower if it leads, unless its process began with a prompt. It is also noisy, so that
/// it outlasts the prompts.
ArmScript handicapped_without_a_prompt(bool& leads, std::uint32_t seed) {
    auto seconds = [&leads, random = std::mt19937(seed), factor = 1.0](const Request& request) mutable {
        const Test& test = request.work.test;
        if (request.number == 0) {
            const double handicap = leads && test.prompt == 0 ? 0.005 : 0;
            factor = 1 + handicap + std::normal_distribution(0.0, 0.0007)(random);
        }
        return test.prompt / 11'533.0 + factor * test.generate / 336.5;
    };
    return {seconds, [&leads](int others) {
                leads = others == 0;
                return Properties{{"devices", "CUDA0"}};
            }};
}

TEST(Schedule, TheEndOfThePromptsDoesNotUnsettleAPreciseRunsDecoding) {
    const auto decoding_blocks = [](int prompt) {
        ScriptedRig rig;
        rig.matrix.prompts = {prompt};
        rig.timing.alpha = prompt > 0 ? 0.05 : 0.025; // the same for each cell
        rig.timing.precision_percent = 0.1;
        Both<bool> leads{};
        const auto run = rig.run(
            {handicapped_without_a_prompt(leads.base, 1), handicapped_without_a_prompt(leads.patch, 2)});
        EXPECT_EQ(run.cells.back().judgement->verdict, Verdict::same);
        return run.cells.back().blocks.size();
    };
    EXPECT_EQ(decoding_blocks(512), decoding_blocks(0));
}

TEST(Schedule, PatchesShareTheirBasesStartsWhenThereIsRoom) {
    ScriptedRig rig;
    rig.timing.resident_arms = 4;
    const auto run = rig.run({at_speed(1000), at_speed(1010), at_speed(1020), at_speed(1030)});
    EXPECT_EQ(rig.most_alive, 4);
    EXPECT_EQ(rig.starts["arm0"], 1 + std::ssize(run.cells[0].blocks));
    EXPECT_NEAR(change_of(run.cells[3]), 2, 1e-9);
}

TEST(Schedule, ASlowFirstSampleIsNoGain) {
    for (const Schedule schedule : {Schedule::resident, Schedule::launch}) {
        ScriptedRig rig;
        rig.timing.schedule = schedule;
        const ArmScript cold{[](const Request& request) {
            return request.work.test.tokens() / 1000.0 * (request.number == 0 ? 10 : 1);
        }};
        EXPECT_EQ(verdict_of(rig.run({cold, at_speed(1000)})), Verdict::same);
    }
}

TEST(Schedule, StallsThatEatTheGainAreSlower) {
    ScriptedRig rig;
    rig.matrix.prompts = {0};
    const ArmScript stalling{[](const Request& request) {
        return request.work.test.tokens() / 10'100.0 * (request.number % 10 == 5 ? 1.3 : 1);
    }};
    const auto run = rig.run({at_speed(10'000), stalling});
    EXPECT_EQ(verdict_of(run), Verdict::slower);
    EXPECT_GT(run.cells[0].judgement->trimmed->change_percent, 0.9);
    EXPECT_THAT(run.warnings, Contains(HasSubstr("stalls more often")));
}

TEST(Schedule, ASlowEndOfTheTestCounts) {
    ScriptedRig rig;
    rig.matrix.prompts = {0};
    const ArmScript slow_late{[](const Request& request) {
        const int tokens = request.work.test.generate;
        return (tokens + (request.work.position + tokens == 128 ? 4 : 0)) / 336.0;
    }};
    const auto run = rig.run({on_device("CUDA0", at_speed(336)), on_device("CUDA0", slow_late)});
    EXPECT_NEAR(change_of(run.cells[0]), 100 * (128.0 / 132 - 1), 1e-9);
}

TEST(Schedule, OnAGpuPromptsAreTrimmedAndDecodingIsOnePass) {
    ScriptedRig rig;
    const auto run = rig.run({like_a_gpu(1, 1), like_a_gpu(1, 2)});
    EXPECT_TRUE(run.cells[0].judgement->trimmed);
    EXPECT_EQ(run.cells[1].blocks[0].work, 128);
    for (const Request& request : rig.requests) {
        EXPECT_FALSE(request.work.context == 512 && request.work.test.generate > 0)
            << "a token between prompts";
    }
}

TEST(Schedule, LaunchHoldsOneArmAtATime) {
    ScriptedRig rig;
    rig.timing.schedule = Schedule::launch;
    const auto run = rig.run({at_speed(1000), at_speed(1050)});
    EXPECT_EQ(rig.most_alive, 1);
    EXPECT_EQ(run.cells[0].schedule->text(), "launch: as asked");
    EXPECT_FALSE(run.cells[0].judgement->trimmed);
    EXPECT_NEAR(change_of(run.cells[1]), 5, 1e-9);
}

TEST(Schedule, AModelThatFitsOnlyOnceIsLaunchedAndNobodysFault) {
    ArmScript large = at_speed(1000);
    large.load = [](int others) {
        return others == 0 ? Outcome<Properties>(Properties{}) : Failure{Status::out_of_memory, "full"};
    };
    const auto chosen = ScriptedRig().run({large, large});
    EXPECT_EQ(verdict_of(chosen), Verdict::same);
    EXPECT_EQ(chosen.cells[0].schedule->text(), "launch: the arms do not fit in memory together");

    ScriptedRig forced;
    forced.timing.schedule = Schedule::resident;
    const auto run = forced.run({large, large});
    EXPECT_EQ(run.cells[0].failed_arm(), "both");
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
}

TEST(Schedule, ALimitOnTimeIsKeptAndShared) {
    ScriptedRig rig;
    rig.matrix.sweeps["ubatch"] = {std::int64_t{128}, std::int64_t{512}};
    rig.timing.precision_percent = 1e-9;
    rig.timing.limit_seconds = 60;
    const auto run = rig.run({at_speed(5000), at_speed(5000)});
    EXPECT_LE(run.seconds, 60);
    for (const Cell& cell : run.cells) {
        EXPECT_GE(cell.blocks.size(), 6U);
    }
}

TEST(Schedule, TheCaptureOfAGraphIsNoPartOfAPassesCost) {
    const auto plan_with = [](double capture_seconds) {
        const ArmScript arm = on_device("CUDA0", {[=](const Request& request) {
                                            return 0.045 + (request.number == 1 ? capture_seconds : 0);
                                        }});
        ScriptedRig rig;
        rig.matrix.generations = {0};
        return rig.run({arm, arm}).cells.at(0).plan.value();
    };
    EXPECT_EQ(plan_with(0).series, Series::trimmed);
    EXPECT_EQ(plan_with(0.04), plan_with(0));
}

TEST(Schedule, HoldsItsFalseAlarmRateAndFindsASmallLoss) {
    constexpr std::uint32_t runs = 100;
    int false_alarms = 0;
    int found = 0;
    for (std::uint32_t seed = 0; seed < runs; ++seed) {
        for (const double speed_up : {1.0, 0.997}) {
            ScriptedRig rig;
            rig.seed = seed;
            rig.timing.delta_percent = 0.15;
            const auto run = rig.run({like_a_gpu(1, 2 * seed), like_a_gpu(speed_up, 2 * seed + 1)});
            const bool has_direction = std::ranges::any_of(run.cells, [](const Cell& cell) {
                return cell.judgement->verdict == Verdict::faster ||
                       cell.judgement->verdict == Verdict::slower;
            });
            false_alarms += speed_up == 1 && has_direction ? 1 : 0;
            found += speed_up < 1 && verdict_of(run) == Verdict::slower ? 1 : 0;
        }
    }
    RecordProperty("false_alarms", false_alarms);
    EXPECT_LE(false_alarms, 0.05 * runs);
    EXPECT_GE(found, 0.99 * runs);
}

TEST(Schedule, AChangeThatIsPlainAtTheFirstTryGetsShortRounds) {
    const auto prompts_of = [](double speed_up) {
        ScriptedRig rig;
        const bench::Run run = rig.run({like_a_gpu(1, 1), like_a_gpu(speed_up, 2)});
        EXPECT_EQ(run.cells.front().judgement->verdict, Verdict::faster);
        return std::pair(run.cells.front().plan->passes, run.cells.front().blocks.size());
    };
    EXPECT_EQ(prompts_of(2), std::pair(6, std::size_t{4}));
    EXPECT_GE(prompts_of(1.05).first, 24);
}

TEST(Schedule, ABaseThatSeveralPatchesShareIsTriedOnce) {
    ScriptedRig rig;
    rig.timing.resident_arms = 4;
    const bench::Run run = rig.run({like_a_gpu(1, 1), like_a_gpu(1, 2), like_a_gpu(1, 3), like_a_gpu(1, 4)});
    const std::vector<Request> pilot = rig.requests_of_start(0);
    const auto prompts_of = [&](const char* arm) {
        return std::ranges::count_if(
            pilot, [&](const Request& each) { return each.arm == arm && each.work.test.prompt > 0; });
    };
    EXPECT_EQ(prompts_of("arm0"), prompts_of("arm1"));
    for (const Cell& cell : run.cells) {
        EXPECT_TRUE(cell.costs.base.contains(CostKind::first_request));
    }
}

} // namespace
} // namespace fuselab::bench
