// The injection library in a real process: on a scripted CUPTI everywhere, and on the real one with a GPU.
#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "bench/trace/cupti_collector.hpp"
#include "tests/engine/support/missing_gpu.hpp"

#include <gmock/gmock.h>

#include <limits>

namespace fuselab::bench {
namespace {

Trace scripted_trace(EnvironmentChanges environment) {
    environment.emplace("FUSELAB_CUPTI", program_folder() / "libscripted_cupti.so");
    const CuptiCollector collector;
    EXPECT_TRUE(
        capture({{program_folder() / "scripted_driver"}, collector.injected(environment)}).exit.succeeded());
    return collector.read();
}

TEST(CuptiInjection, WritesWhatCuptiDeliversAtExit) {
    const Trace trace = scripted_trace({});
    EXPECT_EQ(trace.problem(), "");
    EXPECT_EQ(trace.counts(), (LaunchCounts{{"warm_up", 1}, {"step<true>", 3}}));
    EXPECT_EQ(trace.counts(trace.ranges_named("work")), (LaunchCounts{{"step<true>", 3}}));
}

TEST(CuptiInjection, OverlappingKernelsShareTheTimeThatTheDeviceWasBusy) {
    const Trace trace = scripted_trace({}); // they run from 41 to 46, from 42 to 47 and from 43 to 48
    EXPECT_EQ(trace.times(trace.ranges_named("work")), (KernelTimes{{"step<true>", 7}}));
}

TEST(CuptiInjection, TakesArgumentsOnlyWhenAsked) {
    constexpr TimeSpan always{0, std::numeric_limits<std::int64_t>::max()};
    EXPECT_THAT(scripted_trace({}).launches_with_arguments(always), testing::IsEmpty());
    EXPECT_THAT(scripted_trace({{"FUSELAB_TRACE_ARGUMENTS", "1"}}).launches_with_arguments(always),
                testing::ElementsAre(analysis::Launch{"warm_up", 5, {0x7f0000001000, 0x7f0000002000}},
                                     analysis::Launch{"memcpy", 3, {0x7f0000002000, 0x7f0000003000}}));
}

TEST(CuptiInjection, DroppedRecordsSpoilTheTrace) {
    EXPECT_EQ(scripted_trace({{"DROPPED", "7"}}).problem(), "CUPTI dropped 7 records");
}

TEST(CuptiInjection, AMissingCuptiIsNamedAndTheProgramRunsOn) {
    EXPECT_THAT(scripted_trace({{"FUSELAB_CUPTI", "/absent/libcupti.so"}}).problem(),
                testing::HasSubstr("/absent/libcupti.so was not found"));
}

TEST(CuptiInjection, CountsThroughGraphReplays) {
    constexpr int no_gpu = 77;
    const CuptiCollector collector;
    const Captured run = capture({{program_folder() / "graph_replayer"}, collector.injected({})});
    if (run.exit.code == no_gpu) {
        FUSELAB_MISSING_GPU("no CUDA device");
    }
    ASSERT_TRUE(run.exit.succeeded()) << run.errors;
    const Trace trace = collector.read();
    EXPECT_EQ(trace.problem(), "");
    EXPECT_EQ(trace.counts(), (LaunchCounts{{"step<true>", 24}, {"step<false>", 12}}));
    EXPECT_EQ(trace.counts(trace.ranges_named("work")),
              (LaunchCounts{{"step<true>", 20}, {"step<false>", 10}}));
}

} // namespace
} // namespace fuselab::bench
