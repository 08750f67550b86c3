#include "bench/trace/log_counter.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

TEST(LogCounter, AGroupNamesTheKernelAndOtherwiseThePatternDoes) {
    LaunchCounts counts;
    LogCounter({R"(fused (\w+))", "refused"})
        .count("x: fused glu\nfused add\nfused glu\nother\nrefused", counts);
    EXPECT_EQ(counts, (LaunchCounts{{"glu", 2}, {"add", 1}, {"refused", 1}}));
}

TEST(LogCounter, SurvivesAHugeLineAndRefusesABadPattern) {
    LaunchCounts counts;
    LogCounter({"^a.*"}).count(std::string(1'000'000, 'a'), counts);
    EXPECT_EQ(counts.at("^a.*"), 1);
    EXPECT_THROW(LogCounter({"("}), Error);
}

} // namespace
} // namespace fuselab::bench
