#include "bench/core/launch_changes.hpp"
#include "bench/trace/expectation.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using enum ExpectationKind;
using enum ExpectationStatus;

const LaunchCounts unfused{
    {"norm<1024, false>", 130}, {"bcast<add>", 128}, {"bcast<mul>", 130}, {"rope", 64}};
const LaunchCounts fused{{"norm<1024, true>", 130}, {"bcast<add>", 2}, {"rope", 64}};

Cell counted(Test test, const LaunchCounts& base, const LaunchCounts& patch) {
    return {.arms = {0, 1},
            .test = std::move(test),
            .census = Both<Census>{{"cupti", 2, base}, {"cupti", 2, patch}}};
}

const Cell fused_decode = counted({.generate = 128}, unfused, fused);
const Cell unchanged_prompt = counted({.prompt = 512}, unfused, unfused);
const Cell uncounted_decode{.arms = {0, 1}, .test = {.generate = 64}, .why_no_census = "no CUPTI"};

ExpectationResult judged(ExpectationKind kind, const char* text,
                         const std::vector<Cell>& cells = {fused_decode}) {
    return judge_expectation(parse_expectation(kind, text), cells, 1);
}

TEST(Changes, TheLargestComeFirstAndTheUnchangedNotAtAll) {
    EXPECT_THAT(
        changed_kernels(unfused, fused),
        testing::ElementsAre(KernelChange{"norm<1024, true>", 0, 130}, KernelChange{"bcast<mul>", 130, 0},
                             KernelChange{"norm<1024, false>", 130, 0}, KernelChange{"bcast<add>", 128, 2}));
    EXPECT_EQ(total_launches(fused), 196);
    EXPECT_EQ(per_step(130, 2), "65");
    EXPECT_EQ(per_step(1, 32), "0.03");
}

TEST(Expectation, FiresWhenOneInstanceGainsThoughTheKernelAsAWholeDoesNot) {
    EXPECT_EQ(judged(fires, "norm").status, holds);
    EXPECT_EQ(judged(fires, "norm").detail, "tg128: norm 0 -> 65");
    EXPECT_EQ(judged(fires, "norm<1024,true>").status, holds);
    EXPECT_EQ(judged(fires, "no*").status, holds);
    EXPECT_EQ(judged(fires, "nor").status, fails);
    EXPECT_EQ(judged(fires, "rope").status, fails);
    EXPECT_THAT(judged(fires, "nrom").detail, testing::HasSubstr("the nearest name is norm"));
}

TEST(Expectation, FewerCountsTheWholeKernel) {
    EXPECT_EQ(judged(fewer, "bcast").status, holds);
    EXPECT_EQ(judged(fewer, "norm").status, fails);
    EXPECT_EQ(judged(fewer, "norm<*false>").status, holds);
}

TEST(Expectation, ReplacesDemandsExactlyAsMany) {
    EXPECT_EQ(judged(replaces, "norm=norm+bcast<mul>").status, holds);
    EXPECT_EQ(judged(replaces, "norm=bcast<add>").status, fails);
    EXPECT_EQ(judged(replaces, "norm=bcast<add>").detail, "tg128: norm 0 -> 65, bcast<add> 64 -> 1");
    EXPECT_EQ(judged(replaces, "absent=absent_too").status, fails);
}

TEST(Expectation, OneCellIsEnoughUnlessTestsAreNamed) {
    const std::vector cells{unchanged_prompt, fused_decode};
    EXPECT_EQ(judged(fires, "norm", cells).status, holds);
    EXPECT_EQ(judged(fires, "norm@tg", cells).status, holds);
    EXPECT_EQ(judged(fires, "norm@pp", cells).status, fails);
    EXPECT_EQ(judged(fires, "norm@tg", {fused_decode, counted({.generate = 16}, fused, fused)}).status,
              fails);
}

TEST(Expectation, WhatWasNotCountedNeitherHoldsNorFails) {
    EXPECT_EQ(judged(fires, "norm", {unchanged_prompt, uncounted_decode}).status, not_counted);
    EXPECT_EQ(judged(fires, "norm@tg", {fused_decode, uncounted_decode}).detail, "tg64: no CUPTI");
    EXPECT_EQ(judged(fires, "norm@tg128", {fused_decode, uncounted_decode}).status, holds);
    EXPECT_EQ(judged(fires, "norm@pp").status, not_counted);
    EXPECT_EQ(judge_expectation(parse_expectation(fires, "norm"), std::vector{fused_decode}, 2).status,
              not_counted);
}

TEST(Expectation, BadTextIsRefused) {
    EXPECT_EQ(parse_expectation(fires, "a<1, true>").kernel, "a<1, true>");
    EXPECT_EQ(parse_expectation(replaces, " a = b + c @tg").text(), "replaces a=b+c@tg");
    for (const char* text : {"", "a=b", "a@", "a@decode", "a@tg@pp", "a,b", "a<1>,b"}) {
        EXPECT_THROW(parse_expectation(fires, text), Error) << text;
    }
    for (const char* text : {"a", "a=", "=b", "a=b+", "a=b=c"}) {
        EXPECT_THROW(parse_expectation(replaces, text), Error) << text;
    }
}

} // namespace
} // namespace fuselab::bench
