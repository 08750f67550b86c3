// The whole procedure on seeded, scripted timings: false verdicts stay rare and real effects are found. Each
// scenario prints its row of the table in docs/statistics.md.
#include "bench/measure/stats/block_summary.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace fuselab::bench {
namespace {

/// Standard deviations in log units. Drift is shared by the arms; an offset lasts as long as a process.
struct Noise {
    double offset;
    double slice;
    double drift;
    double stall_chance = 0; // of any slice, on either arm, taking 5 to 50% longer
};
constexpr Noise gpu_prompts{.offset = 0.0006, .slice = 0.002, .drift = 0.005, .stall_chance = 0.001};
constexpr Noise gpu_decoding{.offset = 0.0007, .slice = 0.0003, .drift = 0.001};
constexpr Noise quiet_cpu{.offset = 0.003, .slice = 0.01, .drift = 0.01, .stall_chance = 0.002};
constexpr Noise busy_cpu{.offset = 0.004, .slice = 0.02, .drift = 0.02, .stall_chance = 0.02};

/// A stall of the patch's own making, in one slice of so many.
struct Stall {
    int one_in = 0;
    double mean_loss = 0;    // over all slices
    bool is_regular = false; // counted from the start of its process, or else by chance
};

struct Scenario {
    Noise noise = gpu_prompts;
    double gain = 0;
    Stall stall;
    int pairs = 50;
    int long_pairs = 100;
    int least_pairs = 350;
    double switch_cost = 0; // the extra time of each pair's second slice
    double leader_gain = 0; // of the arm that goes first, throughout its block
    double layout = 0;      // a coin makes each start this much faster or slower
    double correlation = 0; // of an arm's offset with that of its last start
};

Scenario on_cpu(const Noise& noise, double gain = 0) {
    return {.noise = noise, .gain = gain, .pairs = 32};
}

/// Prompts of 45 ms, for which time allows a shorter search.
Scenario slow_prompts(Scenario scenario = {}) {
    scenario.pairs = 20;
    scenario.long_pairs = 66;
    scenario.least_pairs = 166;
    return scenario;
}

/// tg128 in slices of 64 tokens.
Scenario decoding(Scenario scenario = {}, double offset = gpu_decoding.offset) {
    scenario.noise = gpu_decoding;
    scenario.noise.offset = offset;
    scenario.pairs = 2;
    scenario.long_pairs = 8;
    scenario.least_pairs = 14;
    return scenario;
}

class ScriptedMachine {
public:
    explicit ScriptedMachine(const Scenario& scenario) : scenario_(scenario) {}

    void begin_run() {
        blocks_led_ = {};
        offsets_ = {normal_(random_), normal_(random_)};
    }

    void add_block_to(StoppingRule& rule) {
        const Both<double> factors{next_start(Side::base), next_start(Side::patch) / (1 + scenario_.gain)};
        std::vector<SlicePair> pairs(rule.wants_long_block() ? scenario_.long_pairs : scenario_.pairs);
        const Side leader = next_leader(blocks_led_, [&] { return happens(0.5); });
        ++blocks_led_[leader];
        Side first = leader;
        for (int age = 1; SlicePair& pair : pairs) {
            pair[first] = slice_seconds() * factors[first];
            pair[other(first)] = slice_seconds() * factors[other(first)] * (1 + scenario_.switch_cost);
            pair[leader] /= 1 + scenario_.leader_gain;
            pair.patch *= 1 + own_loss(age++);
            first = other(first);
        }
        rule.add(summarize_block(pairs), leader);
    }

private:
    bool happens(double chance) { return chance > 0 && uniform_(random_) < chance; }

    double next_start(Side side) {
        const double kept = scenario_.correlation;
        offsets_[side] = kept * offsets_[side] + std::sqrt(1 - kept * kept) * normal_(random_);
        return std::exp(scenario_.noise.offset * offsets_[side] + (happens(0.5) ? -1 : 1) * scenario_.layout);
    }

    double slice_seconds() {
        constexpr double memory = 0.98; // a time constant of 50 slices
        drift_ = memory * drift_ + std::sqrt(1 - memory * memory) * scenario_.noise.drift * normal_(random_);
        const double stall = happens(scenario_.noise.stall_chance) ? 1.05 + 0.45 * uniform_(random_) : 1;
        return 0.1 * stall * std::exp(drift_ + scenario_.noise.slice * normal_(random_));
    }

    double own_loss(int age) {
        const Stall& stall = scenario_.stall;
        const bool stalls =
            stall.one_in > 0 && (stall.is_regular ? age % stall.one_in == 0 : happens(1.0 / stall.one_in));
        return stalls ? stall.mean_loss * stall.one_in : 0;
    }

    Scenario scenario_;
    std::mt19937_64 random_{1};
    std::normal_distribution<double> normal_;
    std::uniform_real_distribution<double> uniform_;
    Both<int> blocks_led_{};
    Both<double> offsets_{};
    double drift_ = 0;
};

/// Shares of the runs. A direction below delta counts as `same`, as it does in a run's verdict.
struct Shares {
    double faster = 0;
    double slower = 0;
    double same = 0;
    double undecided = 0;
    double missed = 0; // the last interval leaves out the true change
    int median_blocks = 0;

    void add(const Judgement& judgement, double true_percent, double share) {
        const Verdict verdict = judgement.below_delta ? Verdict::same : judgement.verdict;
        faster += verdict == Verdict::faster ? share : 0;
        slower += verdict == Verdict::slower ? share : 0;
        same += verdict == Verdict::same ? share : 0;
        undecided += verdict == Verdict::inconclusive ? share : 0;
        const std::optional<Interval>& interval = judgement.estimate().interval;
        if (interval && (true_percent < interval->low_percent || true_percent > interval->high_percent)) {
            missed += share;
        }
    }
};

Shares simulate(std::string_view name, const Scenario& scenario, Criteria criteria = {}, int runs = 1000) {
    criteria.series = scenario.pairs >= fewest_pairs_to_trim ? Series::trimmed : Series::total;
    criteria.usual_pairs = scenario.pairs;
    criteria.least_pairs = scenario.least_pairs;
    const double true_percent = 100 * ((1 + scenario.gain) / (1 + scenario.stall.mean_loss) - 1);
    ScriptedMachine machine(scenario);
    Shares shares;
    std::vector<int> blocks(runs);
    for (int& count : blocks) {
        StoppingRule rule(criteria);
        for (machine.begin_run(); !rule.judgement().settled; ++count) {
            machine.add_block_to(rule);
        }
        shares.add(rule.judgement(), true_percent, 1.0 / runs);
    }
    std::ranges::sort(blocks);
    shares.median_blocks = blocks[blocks.size() / 2];
    fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {:.1f} | {} |\n", name, runs,
               100 * shares.faster, 100 * shares.slower, 100 * shares.same, 100 * shares.undecided,
               100 * shares.missed, shares.median_blocks);
    return shares;
}

constexpr double alpha = Criteria().alpha;
constexpr Criteria precise{.precision_percent = 0.1};

void expect_same(const Shares& shares, double at_least = 0.9) {
    EXPECT_LE(shares.missed, alpha);
    EXPECT_GE(shares.same, at_least);
}

TEST(ErrorRate, IdenticalArms) {
    expect_same(simulate("GPU prompts", {}));
    expect_same(simulate("GPU prompts, and a switch of process costs 1%", {.switch_cost = 0.01}));
    expect_same(simulate("Prompts of 45 ms", slow_prompts()));
    expect_same(simulate("GPU decoding", decoding()), 0.98);
    expect_same(simulate("Quiet CPU", on_cpu(quiet_cpu), {}, 500), 0.5);
    expect_same(simulate("Busy CPU", on_cpu(busy_cpu), {}, 500), 0);
}

TEST(ErrorRate, IdenticalArmsInAPreciseRun) {
    expect_same(simulate("GPU prompts, `--precision 0.1`", {.pairs = 12}, precise, 500));
    expect_same(simulate("GPU decoding, `--precision 0.1`", decoding(), precise));
}

TEST(ErrorRate, AMatrixSharesOneBudget) {
    constexpr Criteria matrix{.planned_cells = 24};
    const Shares shares = simulate("GPU decoding, one cell of 24", decoding(), matrix, 5000);
    EXPECT_LE(shares.missed * matrix.planned_cells, alpha);
    EXPECT_GT(shares.same, 0.98);
}

TEST(ErrorRate, ALeadersAdvantageIsTakenOutByDefault) {
    expect_same(simulate("The leader gains 1.2%", decoding({.leader_gain = 0.012})), 0.98);
    expect_same(simulate("The leader gains 2% on prompts", {.leader_gain = 0.02}, {}, 500));
    const Shares loss = simulate("0.3% slower, the leader loses 1.2%, `--delta 0.1`",
                                 decoding({.gain = -0.003, .leader_gain = -0.012}), {.delta_percent = 0.1});
    EXPECT_GT(loss.slower, 0.97);
}

TEST(ErrorRate, OffsetsThatPersistFromStartToStart) {
    for (const double offset : {0.0007, 0.002, 0.02}) {
        const std::string name = fmt::format("Offsets of {:g}%, correlated at 0.5", 100 * offset);
        const Scenario scenario = decoding({.correlation = 0.5}, offset);
        EXPECT_LE(simulate(name, scenario, {}, 2000).missed, alpha);
    }
    const Scenario wild = decoding({.correlation = 0.5}, 0.02);
    EXPECT_LE(
        simulate("Offsets of 2%, correlated, `--delta 0.01`", wild, {.delta_percent = 0.01}, 2000).missed,
        alpha);
    Scenario prompts{.pairs = 12, .correlation = 0.5};
    prompts.noise.offset = 0.001;
    EXPECT_LE(
        simulate("Prompts with offsets of 0.1%, correlated, `--precision 0.1`", prompts, precise).missed,
        alpha);
    for (const double offset : {0.0007, 0.001, 0.0015}) {
        const std::string name = fmt::format("Offsets of {:g}%, correlated, `--precision 0.1`", 100 * offset);
        const Scenario scenario = decoding({.correlation = 0.5}, offset);
        EXPECT_LE(simulate(name, scenario, precise, 2000).missed, alpha);
    }
}

TEST(ErrorRate, StartsThatLandInOneOfTwoLayouts) {
    EXPECT_LE(simulate("Each start 0.5% faster or slower", decoding({.layout = 0.005})).missed, alpha);
    EXPECT_LE(
        simulate("Each start 0.1% faster or slower, `--precision 0.1`", decoding({.layout = 0.001}), precise)
            .missed,
        alpha);
}

TEST(ErrorRate, RealChangesAreFound) {
    EXPECT_GT(simulate("1% faster, GPU prompts", {.gain = 0.01}, {}, 500).faster, 0.97);
    EXPECT_GT(simulate("1% slower, GPU prompts", {.gain = -0.01}, {}, 500).slower, 0.97);
    EXPECT_GT(simulate("2% faster, quiet CPU", on_cpu(quiet_cpu, 0.02), {}, 500).faster, 0.97);
    EXPECT_GT(simulate("2% slower, busy CPU", on_cpu(busy_cpu, -0.02), {}, 500).slower, 0.97);
}

TEST(ErrorRate, ALossJustBeyondDeltaIsNotSame) {
    EXPECT_LE(simulate("0.55% slower, offsets of 0.2%", decoding({.gain = -0.0055}, 0.002)).same, 0.01);
}

TEST(ErrorRate, AGainThatStallsEatIsNeitherFasterNorSame) {
    for (const int one_in : {10, 32, 100}) {
        const Shares shares = simulate(fmt::format("1 prompt in {} stalls, by chance", one_in),
                                       {.gain = 0.01, .stall = {one_in, 0.03}});
        EXPECT_LE(shares.faster + shares.same, alpha);
    }
    const Shares slow =
        simulate("1 prompt of 45 ms in 32 stalls", slow_prompts({.gain = 0.01, .stall = {32, 0.03}}));
    EXPECT_LE(slow.faster + slow.same, alpha);
    const Shares hidden = simulate("No gain, and 1 prompt in 100 stalls: 1% slower", {.stall = {100, 0.01}});
    EXPECT_LE(hidden.faster + hidden.same, alpha);
}

TEST(ErrorRate, AStallThatShortBlocksNeverReachIsFound) {
    const Scenario prompts{.gain = 0.01, .stall = {100, 0.03, true}};
    EXPECT_GT(simulate("Every 100th prompt of a process stalls", prompts, {}, 500).slower, 0.95);
    const Scenario tokens = decoding({.gain = 0.01, .stall = {4, 0.03, true}});
    EXPECT_GT(simulate("Every 256th token of a process stalls", tokens).slower, 0.95);
}

TEST(ErrorRate, OneColdFirstSampleIsNoGain) {
    for (const Series series : {Series::trimmed, Series::total}) {
        ScriptedMachine machine({});
        std::vector<SlicePair> cold(fewest_pairs_to_trim, {0.1, 0.1});
        cold.front().base = 1;
        StoppingRule rule({.series = series});
        rule.add(summarize_block(cold));
        while (!rule.judgement().settled) {
            machine.add_block_to(rule);
            EXPECT_NE(rule.judgement().verdict, Verdict::faster);
        }
    }
}

} // namespace
} // namespace fuselab::bench
