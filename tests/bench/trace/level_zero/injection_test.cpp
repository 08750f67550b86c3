// The preloaded library, in a real program, under the real loader and tracing layer, on the test driver.
#include "bench/arms/drivers/drivers.hpp"
#include "bench/system/capture.hpp"
#include "bench/trace/level_zero_collector.hpp"
#include "bench/trace/pass.hpp"
#include "tests/doubles/level_zero/loaders.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <sstream>

namespace fuselab::bench {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string program = program_folder() / "level_zero_program";

struct Seen {
    Captured run;
    Trace trace;
    std::string why_empty;
};

class LevelZeroCensus : public LoaderTest {
protected:
    [[nodiscard]] Seen watch(const std::vector<std::string>& command) const {
        const LevelZeroCollector collector;
        const Captured run = capture({command, collector.injected(environment)});
        return {run, collector.read(), collector.why_empty()};
    }

    /// With several drivers a loader wraps every handle, and ZE_ENABLE_LOADER_INTERCEPT makes it do so for
    /// one.
    void expect_counts(const std::string& scene, const LaunchCounts& expected) {
        for (const char* wraps_handles : {"0", "1"}) {
            SCOPED_TRACE(std::string("wrapped handles: ") + wraps_handles);
            environment["ZE_ENABLE_LOADER_INTERCEPT"] = wraps_handles;
            const Seen seen = watch({program, scene});
            if (seen.run.exit.code == 77) {
                GTEST_SKIP() << "this loader is older than these calls";
            }
            ASSERT_TRUE(seen.run.exit.succeeded()) << seen.run.exit.describe() << '\n' << seen.run.errors;
            EXPECT_EQ(seen.trace.problem(), "");
            EXPECT_EQ(seen.trace.counts(), expected) << seen.why_empty;
        }
    }
};

TEST_P(LevelZeroCensus, CountsWhatAnImmediateListAccepts) {
    expect_counts("old_calls", {{"Named", 3}, {"cooperative", 1}, {"indirect", 1}});
}

TEST_P(LevelZeroCensus, CountsCallsThatAreNewerThanItsHeaders) {
    expect_counts("new_calls", {{"arguments", 1}, {"parameters", 1}, {"replayed", 5}});
}

TEST_P(LevelZeroCensus, CountsARegularListAtEachExecutionUntilItIsReset) {
    expect_counts("replays", {{"first", 6}, {"second", 1}, {"after_reset", 1}});
}

TEST_P(LevelZeroCensus, IsNotMisledByAHandleThatComesUpAgain) {
    expect_counts("reused_handles", {{"early", 1}, {"late", 1}, {"recorded", 2}});
}

TEST_P(LevelZeroCensus, CountsThroughFunctionsTakenFromTheDriver) {
    expect_counts("extensions", {{"replayed", 6}, {"direct", 1}});
}

TEST_P(LevelZeroCensus, CountsSixThreadsOnThreeDevices) {
    environment["TEST_DRIVER_GPUS"] = "3";
    expect_counts("threads", {{"even", 6000}, {"odd", 6000}});
}

TEST_P(LevelZeroCensus, CountsForkedChildrenOnce) {
    expect_counts("forks", {{"parent", 3}, {"child", 3}});
}

TEST_P(LevelZeroCensus, CountsEveryProgramOfAScriptEvenOneThatTurnsTracingOff) {
    const Seen seen =
        watch({"sh", "-c", R"("$0" replays; ZE_ENABLE_TRACING_LAYER=0 exec "$0" replays)", program});
    EXPECT_EQ(seen.trace.problem(), "");
    EXPECT_EQ(seen.trace.counts(), (LaunchCounts{{"first", 12}, {"second", 2}, {"after_reset", 2}}));
}

TEST_P(LevelZeroCensus, CallsItselfIncompleteWhereItCannotSee) {
    const std::pair<const char*, const char*> cases[] = {{"graph", "graph"},
                                                         {"device_chosen", "only the device knows"},
                                                         {"unknown_extension", "OfTheFuture"},
                                                         {"killed", "did not end in order"}};
    for (const auto& [scene, reason] : cases) {
        EXPECT_THAT(watch({program, scene}).trace.problem(),
                    AllOf(HasSubstr("incomplete"), HasSubstr(reason)));
    }
}

TEST_P(LevelZeroCensus, SaysWhyItSawNothing) {
    EXPECT_THAT(watch({"true"}).why_empty,
                AllOf(HasSubstr("launched nothing through Level Zero"),
                      HasSubstr(predates_sycl(GetParam()) ? "too old for SYCL" : "OpenCL")));
    environment["ZE_ENABLE_ALT_DRIVERS"] = "/no/such/driver.so";
    const Seen driverless = watch({"true"});
    EXPECT_TRUE(driverless.run.exit.succeeded());
    EXPECT_THAT(driverless.why_empty, HasSubstr("no GPU driver"));
    environment["ZEL_LIBRARY_PATH"] = "/no/such/folder";
    EXPECT_THAT(watch({"true"}).why_empty, HasSubstr("no Level Zero loader"));
    EXPECT_THAT(watch({program, "replays"}).trace.problem(), HasSubstr("loader of its own"));
}

TEST_P(LevelZeroCensus, CountsAWorkersPromptAndTokensApart) {
    const Arm arm{.command = {program, "worker"}, .environment = environment};
    const std::vector<Cell> cells{{.test = {.prompt = 512}}, {.test = {.generate = 128}}};
    const ArmCensus counted = take_census(arm, {}, cells, start_session);
    EXPECT_EQ(counted.cells.at(0).census,
              (Census{"level_zero", 1, {{"prefill", 1}}, {}, {{"prefill", 5000}}}))
        << counted.cells[0].why_not;
    EXPECT_EQ(counted.cells.at(1).census, (Census{"level_zero", 32, {{"decode", 96}}}));
}

TEST_P(LevelZeroCensus, GivesEachLaunchItsArgumentsAndItsTimeAcrossAWrapOfTheTicks) {
    environment["FUSELAB_TRACE_ARGUMENTS"] = "1";
    for (const char* wraps_handles : {"0", "1"}) {
        environment["ZE_ENABLE_LOADER_INTERCEPT"] = wraps_handles;
        const Seen seen = watch({program, "arguments"});
        ASSERT_TRUE(seen.run.exit.succeeded()) << seen.run.errors;
        analysis::Address input = 0;
        analysis::Address output = 0;
        analysis::Address copy = 0;
        std::istringstream(seen.run.output) >> input >> output >> copy;
        EXPECT_EQ(seen.trace.counts(), (LaunchCounts{{"norm", 1}}));
        EXPECT_THAT(
            seen.trace.launches_with_arguments({0, std::numeric_limits<std::int64_t>::max()}),
            testing::ElementsAre(analysis::Launch{"norm", 15'000, {input, output, 0xff00'0000'0000'1000}},
                                 analysis::Launch{"memcpy", 500, {output, copy}}));
    }
}

FUSELAB_ON_BOTH_LOADERS(LevelZeroCensus);

TEST(LevelZeroCollector, KeepsWhatIsPreloadedAlready) {
    EXPECT_THAT(*LevelZeroCollector().injected({{"LD_PRELOAD", "/first.so"}}).at("LD_PRELOAD"),
                testing::MatchesRegex("/first.so:/.*/libfuselab_level_zero.so"));
}

} // namespace
} // namespace fuselab::bench
