// The procedure's reference values, and each branch of the stopping rule.
#include "bench/measure/stats/moments.hpp"
#include "bench/measure/stats/noise.hpp"
#include "bench/measure/stats/stopping_rule.hpp"
#include "engine/base/error.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace fuselab::bench {
namespace {

constexpr double last_digit = 1e-4;

void expect_estimate(const Estimate& estimate, double change, double low, double high) {
    EXPECT_NEAR(estimate.change_percent, change, last_digit);
    ASSERT_TRUE(estimate.interval);
    EXPECT_NEAR(estimate.interval->low_percent, low, last_digit);
    EXPECT_NEAR(estimate.interval->high_percent, high, last_digit);
}

Judgement judged(const std::vector<double>& series, const Criteria& criteria = {.series = Series::trimmed}) {
    StoppingRule rule(criteria);
    for (const double value : series) {
        rule.add({.trimmed = value, .total = value, .pairs = fewest_pairs_to_trim});
    }
    return rule.judgement();
}

std::vector<double> alternating(double centre, double spread, int blocks) {
    std::vector<double> series(blocks);
    for (int i = 0; i < blocks; ++i) {
        series[i] = centre + (i % 2 == 0 ? spread : -spread);
    }
    return series;
}

TEST(Estimate, FixedSizeIntervalsOfThreePairs) {
    const std::vector tg{std::log(64.44 / 64.29), std::log(63.67 / 63.80), std::log(63.55 / 63.56)};
    const std::vector pp{std::log(1713.5 / 1712.6), std::log(1696.9 / 1707.2), std::log(1692.9 / 1692.8)};
    expect_estimate(fixed_size_estimate(tg, 0.05), 0.0044, -0.5386, 0.5505);
    expect_estimate(fixed_size_estimate(pp, 0.05), -0.1821, -1.0880, 0.7321);
    EXPECT_FALSE(fixed_size_estimate(std::vector{0.1}, 0.05).interval);
    EXPECT_FALSE(judged(tg).estimate().interval);
    EXPECT_EQ(judged(pp).verdict, Verdict::inconclusive);
}

/// Its pooled deviation is 0.0816%. At a quarter of 0.04, Student's half-width is 0.1106% and the sequence's
/// 0.1840%.
Both<std::vector<double>> unequally_led() {
    return {{0.004, 0.005, 0.003, 0.004, 0.004}, {-0.001, -0.003, -0.002}};
}

TEST(Estimate, APreciseOneWeighsBothLeadersAlike) {
    expect_estimate(precise_estimate(unequally_led(), 0.04, 1), 0.1001, -0.0837, 0.2842);
    EXPECT_FALSE(precise_estimate({{0.1}, unequally_led().patch}, 0.04, 50).interval);
    EXPECT_FALSE(precise_estimate({{0.1}, {0.2}}, 0.04, 50).interval);
    EXPECT_EQ(precise_estimate({{}, unequally_led().base}, 0.04, 1e-9),
              sequential_estimate(unequally_led().base, 0.01));
    EXPECT_THROW(precise_estimate({}, 0.04, 1), Error);
}

TEST(Estimate, APreciseOneHasTheWantedWidthOnceStudentsIsNoWider) {
    expect_estimate(precise_estimate(unequally_led(), 0.04, 0.110), 0.1001, -0.0837, 0.2842);
    expect_estimate(precise_estimate(unequally_led(), 0.04, 0.111), 0.1001, -0.0109, 0.2111);
}

TEST(Estimate, TheWantedWidthIsMetAtAnySizeOfChange) {
    for (const double centre : {-1.0, 0.0, 0.003, 1.0}) {
        const std::vector<double> led = alternating(centre, 0.0012 / std::exp(centre), 8);
        const double half_width = precise_estimate({led, led}, 0.04, 0.1).interval->half_width_percent();
        EXPECT_LE(half_width, 0.1);
        EXPECT_NEAR(half_width, 0.1, 1e-6);
    }
}

TEST(Noise, IsKnownFromThreeBlocksThatOneArmLed) {
    std::vector<Block> blocks;
    for (const double change : {0.001, 0.002, 0.003}) {
        blocks.push_back({Side::base, {{std::exp(change), 1}}});
    }
    EXPECT_NEAR(*block_noise_percent(blocks, Series::total), 0.1, 1e-9);
}

TEST(Noise, LeavesOutALeadersAdvantage) {
    std::vector<Block> blocks;
    for (const double change : {0.001, 0.002, 0.003}) {
        blocks.push_back({Side::base, {{std::exp(change), 1}}});
        blocks.push_back({Side::patch, {{std::exp(change + 0.01), 1}}});
    }
    EXPECT_NEAR(*block_noise_percent(blocks, Series::total), 0.1, 1e-9);
    EXPECT_FALSE(block_noise_percent(std::span(blocks).first(2), Series::total));
}

TEST(Noise, GivesThePrecisionThatBlocksReach) {
    constexpr double students_t = 3.3554; // at 0.01, with 8 degrees of freedom
    EXPECT_NEAR(*resolution_percent(0.076, 10, 0.04), students_t * 0.076 / std::sqrt(10), 1e-5);
    for (const int blocks : {0, 1, 3, 4}) {
        EXPECT_FALSE(resolution_percent(0.076, blocks, 0.04));
    }
}

/// The standard errors on each side of the interval of so many values.
double sequence_multiplier(std::size_t blocks, double level) {
    std::vector series(blocks, 0.0);
    series.front() = -0.01;
    series.back() = 0.01;
    const std::optional<Interval> interval = sequential_estimate(series, level).interval;
    const double standard_error = standard_deviation(series) / std::sqrt(static_cast<double>(blocks));
    return interval ? std::log1p(interval->high_percent / 100) / standard_error
                    : std::numeric_limits<double>::infinity();
}

TEST(Estimate, SequenceMultipliers) {
    EXPECT_NEAR(sequence_multiplier(4, 0.04), 8.2566, last_digit);
    EXPECT_NEAR(sequence_multiplier(5, 0.04), 5.7596, last_digit);
    EXPECT_NEAR(sequence_multiplier(6, 0.04), 5.0000, last_digit);
    EXPECT_NEAR(sequence_multiplier(10, 0.04), 4.1207, last_digit);
    EXPECT_NEAR(sequence_multiplier(30, 0.04), 3.6513, last_digit);
    EXPECT_TRUE(std::isinf(sequence_multiplier(4, 0.04 / 24)));
    EXPECT_TRUE(std::isinf(sequence_multiplier(5, 0.04 / 24)));
    EXPECT_NEAR(sequence_multiplier(6, 0.04 / 24), 12.5945, last_digit);
    EXPECT_NEAR(sequence_multiplier(10, 0.04 / 24), 6.5890, last_digit);
    EXPECT_NEAR(sequence_multiplier(30, 0.04 / 24), 4.8448, last_digit);
}

TEST(BlockSummary, AStallMovesTheTotalButNotTheTrimmedMean) {
    std::vector<SlicePair> pairs;
    for (const double patch : {99., 101., 100., 99.5, 100.5, 100., 99.8, 100.2, 100., 130.}) {
        pairs.push_back({100, patch});
    }
    const BlockSummary block = summarize_block(pairs);
    EXPECT_NEAR(block.trimmed, -0.0008306, 1e-7);
    EXPECT_NEAR(block.total, -0.0295588, 1e-7);
    EXPECT_EQ(block.patch_stalls, 1);
    EXPECT_EQ(block.base_stalls, 0);
}

/// Equal arms in ABBA order, where a switch of process costs 1%.
std::vector<SlicePair> switching_pairs() {
    std::vector<SlicePair> pairs;
    while (std::ssize(pairs) < fewest_pairs_to_trim) {
        pairs.insert(pairs.end(), {{100, 101}, {101, 100}});
    }
    return pairs;
}

TEST(BlockSummary, TheCostOfASwitchHidesNoStallAndLeansOnNoMean) {
    std::vector<SlicePair> pairs = switching_pairs();
    for (const std::size_t stalled : {1, 11, 21}) {
        pairs[stalled].patch *= 1.015;
    }
    const BlockSummary block = summarize_block(pairs);
    EXPECT_NEAR(block.trimmed, 0, 1e-12);
    EXPECT_EQ(block.patch_stalls, 3);
    EXPECT_EQ(block.base_stalls, 0);
}

TEST(BlockSummary, ALossInStepWithTheSwitchesCountsInFull) {
    for (const std::size_t period : {2, 4}) {
        std::vector<SlicePair> pairs = switching_pairs();
        for (std::size_t slow = 0; slow < pairs.size(); slow += period) {
            pairs[slow].patch *= std::exp(0.08);
        }
        EXPECT_NEAR(summarize_block(pairs).trimmed, -0.08 / static_cast<double>(period), 1e-12);
    }
}

TEST(BlockSummary, ImpossibleTimesAreErrors) {
    for (const double seconds : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
        EXPECT_THROW(summarize_block(std::vector<SlicePair>{{1, seconds}}), Error);
        EXPECT_THROW(summarize_block(std::vector<SlicePair>{{seconds, 1}}), Error);
    }
    EXPECT_THROW(summarize_block({}), Error);
}

TEST(BlockSummary, PairsPerBlockAreEvenAndEnough) {
    EXPECT_EQ(pairs_per_block(8, 0.1), 32);
    EXPECT_EQ(pairs_per_block(60, 0.1), 52); // 51.96
    EXPECT_EQ(pairs_per_block(61, 0.1), 54); // 52.39
}

TEST(StoppingRule, Faster) {
    const Judgement judgement = judged({0.010, 0.012, 0.009, 0.011, 0.008});
    expect_estimate(judgement.estimate(), 1.0050, 0.5945, 1.4172);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_FALSE(judgement.below_delta);
    EXPECT_TRUE(judgement.settled);
}

TEST(StoppingRule, Same) {
    const Judgement judgement = judged({0.001, -0.001, 0.0005, -0.0005, 0, 0.0012});
    expect_estimate(judgement.estimate(), 0.0200, -0.1555, 0.1958);
    EXPECT_EQ(judgement.verdict, Verdict::same);
    EXPECT_FALSE(judgement.too_steady);
}

TEST(StoppingRule, IdenticalTimesAreSameButSuspect) {
    const Judgement judgement = judged({0, 0, 0, 0});
    expect_estimate(judgement.estimate(), 0, -0.0041, 0.0041);
    EXPECT_EQ(judgement.verdict, Verdict::same);
    EXPECT_TRUE(judgement.too_steady);
}

TEST(StoppingRule, FasterBelowDelta) {
    const Judgement judgement = judged({0.002, 0.0025, 0.0015, 0.0022, 0.0018, 0.002});
    expect_estimate(judgement.estimate(), 0.2002, 0.1306, 0.2699);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_TRUE(judgement.below_delta);
    EXPECT_TRUE(judgement.settled);
}

TEST(StoppingRule, ADirectionAstrideDeltaGoesOnAndTheEstimateDecidesAtTheEnd) {
    const Judgement early = judged(alternating(-0.0048, 0.001, 10));
    EXPECT_EQ(early.verdict, Verdict::slower);
    EXPECT_FALSE(early.settled);

    const Judgement last = judged(alternating(-0.0048, 0.001, default_max_blocks));
    EXPECT_TRUE(last.settled);
    EXPECT_FALSE(clears_delta(last.estimate(), 0.5));
    EXPECT_TRUE(last.below_delta);
    EXPECT_FALSE(judged(alternating(-0.0052, 0.001, default_max_blocks)).below_delta);
}

TEST(StoppingRule, PrecisionOutlastsTheVerdictAndTheDefaultCapButNotAGivenOne) {
    const std::vector<double> series = alternating(0.05, 0.003, 40);
    EXPECT_TRUE(judged(series, {}).settled);
    EXPECT_FALSE(judged(series, {.precision_percent = 0.1}).settled);
    EXPECT_TRUE(judged(series, {.precision_percent = 0.1, .max_blocks = 40}).settled);
    EXPECT_TRUE(judged(alternating(0.05, 0.003, 200), {.precision_percent = 0.1}).settled);
}

TEST(StoppingRule, OneSidedStallsHandTheDecisionToTotalTime) {
    StoppingRule rule({.series = Series::trimmed});
    for (const double noise : alternating(0, 0.0002, 8)) {
        rule.add({.trimmed = 0.01 + noise, .total = -0.01 + noise, .patch_stalls = 3, .pairs = 32});
    }
    const Judgement judgement = rule.judgement();
    EXPECT_EQ(judgement.decided_by, Series::total);
    EXPECT_EQ(judgement.verdict, Verdict::slower);
    EXPECT_EQ(judgement.patch_stalls, 24);
    EXPECT_GT(judgement.trimmed->interval->low_percent, 0);
}

TEST(StoppingRule, JudgesStoredBlocks) {
    const std::vector<Block> blocks(4, Block{.slices = {{1.0, 0.5}, {3.0, 1.5}}});
    const Judgement judgement = judge(blocks, {});
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_NEAR(judgement.estimate().change_percent, 100, last_digit);
}

TEST(StoppingRule, PrecisionAllowsForALeadersAdvantage) {
    std::vector<Block> blocks;
    for (const double noise : alternating(0, 0.0002, 12)) {
        const Side first = blocks.size() % 3 == 0 ? Side::patch : Side::base;
        const double advantage = first == Side::patch ? 0.01 : -0.01;
        blocks.push_back({.first = first, .slices = {{std::exp(0.003 + advantage + noise), 1}}});
    }
    const Judgement judgement = judge(blocks, {.precision_percent = 0.1});
    EXPECT_NEAR(judgement.estimate().change_percent, percent_of_log(0.003), last_digit);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_TRUE(judgement.settled);
    EXPECT_EQ(judge(blocks, {}).verdict, Verdict::inconclusive);
}

TEST(StoppingRule, RefusesWhatWouldVoidItsGuarantee) {
    EXPECT_THROW(StoppingRule({.series = Series::trimmed}).add({.pairs = 8}), Error);
    EXPECT_THROW(StoppingRule({.alpha = 0}), Error);
    EXPECT_THROW(StoppingRule({.delta_percent = std::nan("")}), Error);
    EXPECT_THROW(StoppingRule({.precision_percent = -1}), Error);
    EXPECT_FALSE(StoppingRule({}).judgement().settled);
}

} // namespace
} // namespace fuselab::bench
