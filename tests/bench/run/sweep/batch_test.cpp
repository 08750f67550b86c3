// Many starts at once, and the memory that bounds them.
#include "tests/bench/run/sweep/scripted_rig.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <set>

namespace fuselab::bench {
namespace {

constexpr std::int64_t gigabyte = 1'000'000'000;

ArmScript holding(std::int64_t device_bytes) {
    ArmScript script = on_device("CUDA0", at_speed(10'000));
    script.appetite.device_bytes = device_bytes;
    return script;
}

class Batches : public ::testing::Test {
protected:
    Batches() {
        rig.timing.precision_percent = 1e-9;
        rig.timing.max_blocks = 12;
    }

    ScriptedRig rig;
};

TEST_F(Batches, StartManyRoundsAtOnceAndUseEachStartOnce) {
    rig.add_card(80 * gigabyte);
    const auto run = rig.run({holding(6 * gigabyte), holding(6 * gigabyte)});
    EXPECT_EQ(rig.most_alive, 12);
    EXPECT_EQ(rig.starts["arm0"], 1 + 12);
    const std::vector<Block>& blocks = run.cells[0].blocks;
    ASSERT_EQ(blocks.size(), 12U);
    for (std::size_t i = 0; i < blocks.size(); i += 2) {
        EXPECT_EQ(blocks[i + 1].first, other(blocks[i].first));
    }
    EXPECT_TRUE(std::ranges::is_sorted(rig.requests, {}, &Request::start));
    EXPECT_EQ(rig.requests.back().start, 12);
}

TEST_F(Batches, StayWithinTheCardTheHostAndItsCores) {
    const auto most_alive = [&](std::int64_t card_bytes, std::int64_t host_bytes, int cores) {
        ScriptedRig limited;
        limited.timing = rig.timing;
        limited.add_card(card_bytes);
        limited.host_bytes = host_bytes;
        limited.cores = cores;
        limited.run({holding(5 * gigabyte), holding(5 * gigabyte)});
        return limited.most_alive;
    };
    EXPECT_EQ(most_alive(24 * gigabyte, 64 * gigabyte, 16), 4);
    EXPECT_EQ(most_alive(11 * gigabyte, 64 * gigabyte, 16), 2);
    EXPECT_EQ(most_alive(80 * gigabyte, gigabyte, 16), 4);
    EXPECT_EQ(most_alive(80 * gigabyte, 64 * gigabyte, 6), 6);
}

TEST_F(Batches, AreNotMadeWhereNoCardTellsItsMemory) {
    rig.run({holding(gigabyte), holding(gigabyte)});
    EXPECT_EQ(rig.most_alive, 2);
}

TEST_F(Batches, ACrowdsLackOfMemoryIsNotThePatchsFault) {
    rig.add_card(80 * gigabyte);
    ArmScript patch = holding(gigabyte);
    patch.load = [](int others) {
        return others < 3 ? Outcome<Properties>(Properties{{"devices", "CUDA0"}})
                          : Failure{Status::out_of_memory, "full"};
    };
    const auto run = rig.run({holding(gigabyte), patch});
    EXPECT_EQ(verdict_of(run), Verdict::same);
    EXPECT_EQ(run.cells[0].blocks.size(), 12U);
}

TEST_F(Batches, ACrashInOneStillBreaksThePatch) {
    rig.add_card(80 * gigabyte);
    ArmScript patch = holding(gigabyte);
    patch.seconds = [](const Request& request) {
        return request.start == 2 ? Outcome<double>(Failure{Status::crashed, "boom"}) : 0.01;
    };
    EXPECT_EQ(verdict_of(rig.run({holding(gigabyte), patch})), Verdict::broken);
}

/// With checks that load both arms in a context of their own.
class HeadStarts : public ::testing::Test {
protected:
    HeadStarts() {
        rig.add_card(80 * gigabyte);
        rig.census.skipped = false;
        rig.timing.precision_percent = 1e-9;
        rig.timing.max_blocks = 6;
    }

    bench::Run run(const ArmScript& base, const ArmScript& patch) {
        const auto load_of = [&](const CheckTarget& target) {
            Load load = target.load;
            load.context += further_positions;
            return load;
        };
        bench::Run result = rig.planned({base, patch});
        Rig scripted = rig.rig();
        scripted.check_load = load_of;
        scripted.check = [&](const CheckTarget& target) {
            const std::array arms{target.start(target.patch, load_of(target)),
                                  target.start(target.base, load_of(target))};
            for (const auto& arm : arms) {
                EXPECT_TRUE(arm->loaded());
            }
            during_checks(target);
            return std::vector<Check>{};
        };
        sweep(result, rig.timing, rig.census, scripted);
        return result;
    }

    [[nodiscard]] std::int64_t used_bytes() const { return *rig.card->reading.used_memory_bytes; }

    ScriptedRig rig;
    int further_positions = 100;
    std::function<void(const CheckTarget&)> during_checks = [](const CheckTarget&) {};
};

TEST_F(HeadStarts, LoadTheChecksArmsDuringTheCensusAndTheRoundsDuringTheChecks) {
    ArmScript script = holding(5 * gigabyte);
    script.launches = LaunchCounts{{"kernel", 1}};
    int starts_at_the_census = 0;
    script.seconds = [&](const Request& request) {
        starts_at_the_census = request.start == 2 ? rig.starts["arm0"] : starts_at_the_census;
        return 0.01;
    };
    during_checks = [&](const CheckTarget&) { EXPECT_EQ(rig.starts["arm0"], 3 + 6); };
    EXPECT_EQ(run(script, holding(5 * gigabyte)).cells[0].blocks.size(), 6U);
    EXPECT_EQ(starts_at_the_census, 3) << "the pilot's, the checks' and its own";
    EXPECT_EQ(rig.starts["arm0"], 3 + 6) << "none is wasted";
    EXPECT_EQ(rig.most_alive, 2 + 12);
    EXPECT_EQ(used_bytes(), 0);
}

TEST_F(HeadStarts, AreNotMadeOnACardThatIsNearlyFull) {
    rig.add_card(24 * gigabyte);
    during_checks = [&](const CheckTarget&) { EXPECT_EQ(used_bytes(), 10 * gigabyte); };
    run(holding(5 * gigabyte), holding(5 * gigabyte));
    EXPECT_EQ(rig.most_alive, 4);
}

TEST_F(HeadStarts, AreNotMadeForChecksOfAFarLongerContext) {
    further_positions = 100'000;
    during_checks = [&](const CheckTarget&) { EXPECT_EQ(used_bytes(), 10 * gigabyte); };
    EXPECT_EQ(run(holding(5 * gigabyte), holding(5 * gigabyte)).cells[0].blocks.size(), 6U);
}

TEST_F(HeadStarts, OneThatCrashesStillBreaksThePatch) {
    ArmScript patch = holding(5 * gigabyte);
    patch.load = [](int others) { // in the third round's start
        return others == 7 ? Failure{Status::crashed, "boom"}
                           : Outcome<Properties>(Properties{{"devices", "CUDA0"}});
    };
    EXPECT_EQ(verdict_of(run(holding(5 * gigabyte), patch)), Verdict::broken);
}

TEST_F(HeadStarts, StillWaitForACardThatHasBecomeTooHot) {
    during_checks = [&](const CheckTarget&) { rig.card->reading.throttles = {{Throttle::thermal}}; };
    EXPECT_THAT(run(holding(5 * gigabyte), holding(5 * gigabyte)).warnings,
                ::testing::Contains(::testing::HasSubstr("is so hot")));
}

TEST_F(HeadStarts, GiveWayToACheckThatNeedsTheirMemory) {
    during_checks = [&](const CheckTarget& target) {
        EXPECT_EQ(used_bytes(), 70 * gigabyte);
        target.make_room();
        EXPECT_EQ(used_bytes(), 10 * gigabyte);
    };
    EXPECT_EQ(run(holding(5 * gigabyte), holding(5 * gigabyte)).cells[0].blocks.size(), 6U);
}

TEST_F(HeadStarts, OneThatWasCrowdedOutIsNotThePatchsFault) {
    rig.timing.max_blocks = 1;
    ArmScript patch = holding(5 * gigabyte);
    patch.load = [](int others) {
        return others < 2 ? Outcome<Properties>(Properties{{"devices", "CUDA0"}})
                          : Failure{Status::out_of_memory, "full"};
    };
    rig.census.skipped = true;
    const auto result = run(holding(5 * gigabyte), patch);
    EXPECT_FALSE(result.cells[0].failed());
    EXPECT_EQ(result.cells[0].blocks.size(), 1U);
}

/// Of 21 runs of identical arms, on a card where a start takes 3 s however many there are.
double median_seconds_on_a_gpu(std::optional<double> precision_percent) {
    std::vector<double> seconds;
    for (std::uint32_t seed = 0; seed < 21; ++seed) {
        ScriptedRig rig;
        rig.add_card(80 * gigabyte);
        rig.load_seconds = 3;
        rig.timing.precision_percent = precision_percent;
        const auto run = rig.run({like_a_gpu(1, 2 * seed), like_a_gpu(1, 2 * seed + 1)});
        EXPECT_EQ(verdict_of(run), Verdict::same);
        seconds.push_back(run.seconds);
    }
    std::ranges::sort(seconds);
    return seconds[10];
}

TEST(Pace, IdenticalArmsOnAGpuAreTheSameInUnderAMinute) {
    EXPECT_LT(median_seconds_on_a_gpu(std::nullopt), 45);
}

TEST(Pace, TheSearchForAPromptsStallsEndsWithItsSixthRound) {
    for (const double tokens_per_second : {8'000.0, 11'500.0, 50'000.0}) {
        ScriptedRig rig;
        rig.add_card(80 * gigabyte);
        ArmScript script = on_device("CUDA0", at_speed(tokens_per_second));
        script.appetite.device_bytes = 5 * gigabyte;
        const Cell cell = rig.run({script, script}).cells.front();
        EXPECT_EQ(cell.blocks.size(), 6U) << tokens_per_second;
        EXPECT_LE(5 * cell.plan->passes + cell.plan->long_passes, cell.plan->least_passes + 10);
    }
}

TEST(Pace, AGpuUsuallyGivesATenthOfAPercentInAboutAMinute) {
    EXPECT_LT(median_seconds_on_a_gpu(0.1), 70);
}

class OneMemory : public ::testing::Test {
protected:
    OneMemory() {
        rig.add_card(std::nullopt);
        rig.host_bytes = 110 * gigabyte;
    }

    ScriptedRig rig;
};

TEST_F(OneMemory, ArmsThatWouldOverfillItAreNeverLoadedTogether) {
    const auto run = rig.run({holding(60 * gigabyte), holding(60 * gigabyte)});
    EXPECT_EQ(rig.most_alive, 1);
    EXPECT_EQ(run.cells[0].schedule->text(), "launch: the arms do not fit in memory together");
    EXPECT_EQ(verdict_of(run), Verdict::same);
}

TEST_F(OneMemory, NotEvenWhenThatIsAskedFor) {
    rig.timing.schedule = Schedule::resident;
    const auto run = rig.run({holding(60 * gigabyte), holding(60 * gigabyte)});
    EXPECT_EQ(rig.most_alive, 1);
    EXPECT_EQ(run.cells[0].status(), Status::out_of_memory);
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
}

TEST_F(OneMemory, ArmsThatFitTakeTurnsOnePairAtATime) {
    const auto run = rig.run({holding(40 * gigabyte), holding(40 * gigabyte)});
    EXPECT_EQ(run.cells[0].schedule->schedule, Schedule::resident);
    EXPECT_EQ(rig.most_alive, 2);
    EXPECT_LT(rig.most_host_bytes, rig.host_bytes);
}

TEST_F(OneMemory, AModelThatCannotFitIsNeverLoaded) {
    const ScratchFolder folder;
    const auto model = folder.path() / "model.gguf";
    std::ofstream(model) << std::string(2000, 'x');
    rig.matrix.models = {model};
    rig.host_bytes = 1000;
    const auto run = rig.run({holding(2000), holding(2000)});
    EXPECT_EQ(rig.most_alive, 0);
    EXPECT_THAT(run.cells[0].failures.base->message, ::testing::HasSubstr("shares with the host"));
    EXPECT_EQ(verdict_of(run), Verdict::not_measured);
}

} // namespace
} // namespace fuselab::bench
