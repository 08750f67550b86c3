// The injection library in a real process: on a scripted CUPTI everywhere, and on the real one with a GPU.
#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "bench/trace/cupti_collector.hpp"

#include <gmock/gmock.h>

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
        GTEST_SKIP() << "no CUDA device";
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
