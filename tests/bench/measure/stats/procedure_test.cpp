// The procedure's reference values, and each branch of the stopping rule.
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

/// One arm leads all its blocks.
Judgement judged(const std::vector<double>& series, const Criteria& criteria = {.series = Series::trimmed}) {
    StoppingRule rule(criteria);
    for (const double value : series) {
        rule.add({.trimmed = value, .total = value, .pairs = fewest_pairs_to_trim});
    }
    return rule.judgement();
}

std::vector<BlockChange> led_in_turns(const std::vector<double>& series) {
    std::vector<BlockChange> changes;
    changes.reserve(series.size());
    for (const double value : series) {
        changes.push_back({value, both_sides.at(changes.size() % 2)});
    }
    return changes;
}

std::vector<double> alternating(double centre, double spread, int blocks) {
    std::vector<double> series(blocks);
    for (int i = 0; i < blocks; ++i) {
        series[i] = centre + (i % 2 == 0 ? spread : -spread);
    }
    return series;
}

/// Its pooled deviation is 0.0816%, and its residuals' correlation is 0, so 11/28 is allowed for. At a
/// quarter of 0.04, Student's half-width is 0.1675% and the sequence's 0.2786%.
std::vector<BlockChange> unequally_led() {
    return {{0.005, Side::base},   {0.004, Side::base}, {-0.001, Side::patch}, {0.004, Side::base},
            {-0.003, Side::patch}, {0.004, Side::base}, {0.003, Side::base},   {-0.002, Side::patch}};
}

TEST(Estimate, WeighsBothLeadersAlike) {
    expect_estimate(estimate_change(unequally_led(), 0.01), 0.1001, -0.1782, 0.3790);
    EXPECT_FALSE(estimate_change(led_in_turns({0.1, 0.1, 0.1}), 0.04).interval);
    EXPECT_THROW(estimate_change({}, 0.04), Error);
}

TEST(Estimate, APreciseOneHasTheWantedWidthOnceStudentsIsNoWider) {
    EXPECT_EQ(estimate_change(unequally_led(), 0.04, 0.167), estimate_change(unequally_led(), 0.01));
    expect_estimate(estimate_change(unequally_led(), 0.04, 0.168), 0.1001, -0.0678, 0.2682);
}

TEST(Estimate, TheWantedWidthIsMetAtAnySizeOfChange) {
    for (const double centre : {-1.0, 0.0, 0.003, 1.0}) {
        std::vector<BlockChange> series;
        for (const double value : alternating(centre, 0.0015 / std::exp(centre), 24)) {
            series.push_back({value});
        }
        const double half_width = estimate_change(series, 0.04, 0.1).interval->half_width_percent();
        EXPECT_LE(half_width, 0.1);
        EXPECT_NEAR(half_width, 0.1, 1e-6);
    }
}

TEST(Estimate, IsWiderWhenNeighboursAreAlike) {
    const auto half_width = [](int run_length) {
        std::vector<BlockChange> series(24);
        for (int i = 0; i < 24; ++i) {
            series[i].log_ratio = i / run_length % 2 == 0 ? 0.001 : -0.001;
        }
        return estimate_change(series, 0.05).interval->half_width_percent();
    };
    EXPECT_GT(half_width(6), 2 * half_width(1));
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
    constexpr double students_t = 3.3554;   // at 0.01, with 8 degrees of freedom
    constexpr double inflation = 41.0 / 19; // for a correlation of 11/30
    EXPECT_NEAR(*resolution_percent(0.076, 10, 0.04), students_t * 0.076 * std::sqrt(inflation / 10), 1e-5);
    for (const int blocks : {0, 1, 3, 4}) {
        EXPECT_FALSE(resolution_percent(0.076, blocks, 0.04));
    }
}

/// The standard errors on each side of the interval of so many values.
double sequence_multiplier(std::size_t blocks, double level) {
    std::vector<BlockChange> series(blocks);
    series.front().log_ratio = -0.01;
    series.back().log_ratio = 0.01;
    const std::optional<Interval> interval = estimate_change(series, level).interval;
    const auto count = static_cast<double>(blocks);
    const double correlation = 11 / (count + 20); // as these neighbours show none
    const double standard_error =
        0.01 * std::sqrt(2 / (count - 1) / count * (1 + correlation) / (1 - correlation));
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
    while (pairs.size() < 32) {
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
    EXPECT_EQ(pairs_per_block(1, 0.1), 12);
    EXPECT_EQ(pairs_per_block(60, 0.1), 52); // 51.96
    EXPECT_EQ(pairs_per_block(61, 0.1), 54); // 52.39
}

TEST(StoppingRule, Faster) {
    const Judgement judgement = judged({0.010, 0.012, 0.009, 0.011, 0.008});
    expect_estimate(judgement.estimate(), 1.0050, 0.4613, 1.5517);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_FALSE(judgement.below_delta);
    EXPECT_FALSE(judgement.settled) << "it may yet be within delta";
    EXPECT_TRUE(judged({0.010, 0.012, 0.009, 0.011, 0.008, 0.010}).settled);
}

TEST(StoppingRule, Same) {
    const Judgement judgement = judged({0.001, -0.001, 0.0005, -0.0005, 0, 0.0012});
    expect_estimate(judgement.estimate(), 0.0200, -0.2122, 0.2527);
    EXPECT_EQ(judgement.verdict, Verdict::same);
    EXPECT_FALSE(judgement.too_steady);
}

TEST(StoppingRule, IdenticalTimesAreSameButSuspect) {
    const Judgement judgement = judged({0, 0, 0, 0});
    expect_estimate(judgement.estimate(), 0, -0.0059, 0.0059);
    EXPECT_EQ(judgement.verdict, Verdict::same);
    EXPECT_TRUE(judgement.too_steady);
}

TEST(StoppingRule, FasterBelowDelta) {
    const Judgement judgement = judged({0.002, 0.0025, 0.0015, 0.0022, 0.0018, 0.002});
    expect_estimate(judgement.estimate(), 0.2002, 0.1135, 0.2869);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_TRUE(judgement.below_delta);
    EXPECT_TRUE(judgement.settled);
}

TEST(StoppingRule, AnIntervalAstrideDeltaIsNeverSame) {
    for (const int blocks : {10, usual_max_blocks}) {
        const Judgement nearer = judged(alternating(-0.0048, 0.001, blocks));
        EXPECT_EQ(nearer.verdict, Verdict::inconclusive);
        EXPECT_FALSE(nearer.below_delta);
        EXPECT_TRUE(nearer.may_hide_loss(0.5));
        EXPECT_EQ(nearer.settled, blocks == usual_max_blocks);

        const Judgement farther = judged(alternating(-0.0052, 0.001, blocks));
        EXPECT_EQ(farther.verdict, Verdict::slower);
        EXPECT_FALSE(farther.below_delta);
    }
}

TEST(StoppingRule, GoesPastTheUsualCapOnlyWhileThatIsLikelyToSettleIt) {
    EXPECT_FALSE(judged(alternating(0, 0.009, usual_max_blocks)).settled);
    EXPECT_TRUE(judged(alternating(0, 0.02, usual_max_blocks)).settled);
    EXPECT_TRUE(judged(alternating(0, 0.011, default_max_blocks)).settled);
}

TEST(StoppingRule, FourBlocksDecideAPlainChangeWhateverTheCellsAndStalls) {
    for (const int cells : {1, 11, 2400}) {
        StoppingRule rule({.series = Series::trimmed, .planned_cells = cells, .least_pairs = 300});
        for (const BlockChange& block : led_in_turns({1.008, 1.011, 1.005, 1.009})) {
            rule.add({block.log_ratio, block.log_ratio, 0, 5, fewest_pairs_to_trim}, block.first);
        }
        EXPECT_EQ(rule.judgement().verdict, Verdict::faster);
        EXPECT_TRUE(rule.judgement().settled);
    }
}

/// The trimmed series is steady about `change`, and total time is 2% to either side of it.
Judgement judged_amid_stalls(double change, bool ignores_even_stalls) {
    StoppingRule rule({.series = Series::trimmed, .ignores_even_stalls = ignores_even_stalls});
    for (const double noise : alternating(0, 0.02, 8)) {
        rule.add({change + noise / 100, change + noise, 1, 1, fewest_pairs_to_trim});
    }
    return rule.judgement();
}

TEST(StoppingRule, TypicalSlicesAloneShowALossButVouchForNothing) {
    EXPECT_EQ(judged_amid_stalls(-0.01, false).verdict, Verdict::slower);
    EXPECT_EQ(judged_amid_stalls(0, false).verdict, Verdict::inconclusive);
    EXPECT_EQ(judged_amid_stalls(0.01, false).verdict, Verdict::inconclusive);
    EXPECT_EQ(judged_amid_stalls(0.01, true).verdict, Verdict::faster);
}

TEST(StoppingRule, AStrayLongBlockCostsOneMore) {
    StoppingRule rule({.usual_pairs = 2});
    for (const double change : {0.0101, 0.0099, 0.01}) {
        EXPECT_FALSE(rule.wants_long_block());
        rule.add({.total = change, .pairs = 2});
    }
    for (const double change : {-0.02, 0.01}) {
        EXPECT_TRUE(rule.wants_long_block());
        EXPECT_EQ(rule.judgement().verdict, Verdict::inconclusive);
        rule.add({.total = change, .pairs = 8});
    }
    EXPECT_FALSE(rule.wants_long_block());
    EXPECT_FALSE(rule.judgement().long_blocks_only);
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
    const Judgement judgement = rule_after(blocks, {}).judgement();
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_NEAR(judgement.estimate().change_percent, 100, last_digit);
}

TEST(StoppingRule, AllowsForALeadersAdvantage) {
    std::vector<Block> blocks;
    for (const double noise : alternating(0, 0.0002, 12)) {
        const Side first = blocks.size() % 3 == 0 ? Side::patch : Side::base;
        const double advantage = first == Side::patch ? 0.01 : -0.01;
        blocks.push_back({.first = first, .slices = {{std::exp(0.003 + advantage + noise), 1}}});
    }
    const Judgement judgement = rule_after(blocks, {}).judgement();
    EXPECT_NEAR(judgement.estimate().change_percent, percent_of_log(0.003), last_digit);
    EXPECT_EQ(judgement.verdict, Verdict::faster);
    EXPECT_TRUE(judgement.settled);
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
