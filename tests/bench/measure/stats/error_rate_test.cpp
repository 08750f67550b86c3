// The whole procedure on seeded, scripted timings: false alarms stay rare and real effects are found.
#include "bench/measure/stats/order.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <map>
#include <random>

namespace fuselab::bench {
namespace {

/// Standard deviations in log units. Drift is shared by the arms; an offset lasts as long as a process.
struct Noise {
    double offset;
    double slice;
    double drift;
};
constexpr Noise quiet_gpu{.offset = 0.001, .slice = 0.003, .drift = 0.005};
constexpr Noise shared_cpu{.offset = 0.004, .slice = 0.02, .drift = 0.02};

struct Scenario {
    Noise noise = quiet_gpu;
    double gain = 0;
    double tenth_slice_loss = 0; // the patch's extra time on every tenth slice
    int pairs = fewest_pairs_to_trim;
    double stall_chance = 0.02; // of any slice, on either arm, taking 5 to 50% longer
    double switch_cost = 0;     // the extra time of each pair's second slice
    double leader_gain = 0;     // of the arm that goes first, throughout its block
    double layout = 0;          // a coin makes each start this much faster or slower
};

class ScriptedMachine {
public:
    explicit ScriptedMachine(const Scenario& scenario) : scenario_(scenario) {}

    void add_block_to(StoppingRule& rule) {
        const double base_offset = offset();
        const double patch_offset = offset() - scenario_.gain;
        std::vector<SlicePair> pairs(scenario_.pairs);
        const Side leader = next_leader(blocks_led_, [&] { return uniform_(random_) < 0.5; });
        ++blocks_led_[leader];
        bool base_first = leader == Side::base;
        for (SlicePair& pair : pairs) {
            const double first = slice_seconds();
            const double second = slice_seconds() * (1 + scenario_.switch_cost);
            const double loss = ++pairs_timed_ % 10 == 0 ? scenario_.tenth_slice_loss : 0;
            pair.base = (base_first ? first : second) * std::exp(base_offset);
            pair.patch = (base_first ? second : first) * std::exp(patch_offset) * (1 + loss);
            pair[leader] *= std::exp(-scenario_.leader_gain);
            base_first = !base_first;
        }
        rule.add(summarize_block(pairs), leader);
    }

    void begin_run() { blocks_led_ = {}; }

private:
    double offset() {
        const bool is_fast_layout = scenario_.layout > 0 && uniform_(random_) < 0.5;
        return scenario_.noise.offset * normal_(random_) + (is_fast_layout ? -1 : 1) * scenario_.layout;
    }

    double slice_seconds() {
        constexpr double memory = 0.98; // a time constant of 50 slices
        drift_ = memory * drift_ + std::sqrt(1 - memory * memory) * scenario_.noise.drift * normal_(random_);
        const double stall = uniform_(random_) < scenario_.stall_chance ? 1.05 + 0.45 * uniform_(random_) : 1;
        return 0.1 * stall * std::exp(drift_ + scenario_.noise.slice * normal_(random_));
    }

    Scenario scenario_;
    std::mt19937_64 random_{1};
    std::normal_distribution<double> normal_;
    std::uniform_real_distribution<double> uniform_;
    Both<int> blocks_led_{};
    double drift_ = 0;
    long pairs_timed_ = 0;
};

/// The share of runs that end in each verdict.
std::map<Verdict, double> simulate(const Scenario& scenario, const Criteria& criteria, int runs) {
    ScriptedMachine machine(scenario);
    std::map<Verdict, double> shares;
    for (int run = 0; run < runs; ++run) {
        StoppingRule rule(criteria);
        machine.begin_run();
        while (!rule.judgement().settled) {
            machine.add_block_to(rule);
        }
        shares[rule.judgement().verdict] += 1.0 / runs;
    }
    std::cout << runs << " runs: faster " << shares[Verdict::faster] << ", slower " << shares[Verdict::slower]
              << ", same " << shares[Verdict::same] << '\n';
    return shares;
}

double false_alarms(std::map<Verdict, double> shares) {
    return shares[Verdict::faster] + shares[Verdict::slower];
}

constexpr Criteria guarded{.series = Series::trimmed};

TEST(ErrorRate, IdenticalArmsOnAQuietGpu) {
    auto shares = simulate({}, guarded, 1000);
    EXPECT_LT(false_alarms(shares), 0.02);
    EXPECT_GT(shares[Verdict::same], 0.95);
}

TEST(ErrorRate, IdenticalArmsOnASharedCpu) {
    EXPECT_LT(false_alarms(simulate({.noise = shared_cpu}, guarded, 500)), guarded.alpha);
}

TEST(ErrorRate, IdenticalArmsInShortBlocksJudgedOnTotalTime) {
    EXPECT_LT(false_alarms(simulate({.pairs = 2}, {}, 1000)), guarded.alpha);
    EXPECT_LT(false_alarms(simulate({.pairs = 2, .stall_chance = 0}, {.precision_percent = 0.1}, 200)),
              guarded.alpha);
}

/// Decoding on a GPU, whose noise is nearly all in the offset of each process.
constexpr Scenario decoding(double leader_gain, double gain = 0) {
    return {.noise = {.offset = 0.0006, .slice = 0.0005, .drift = 0.001},
            .gain = gain,
            .pairs = 2,
            .stall_chance = 0,
            .leader_gain = leader_gain};
}

TEST(ErrorRate, ALeadersAdvantageIsNoVerdict) {
    for (const double leader_gain : {0.0, 0.001, 0.003, -0.012}) {
        EXPECT_LT(false_alarms(simulate(decoding(leader_gain), {}, 1000)), guarded.alpha);
        EXPECT_LT(false_alarms(simulate(decoding(leader_gain), {.precision_percent = 0.1}, 1000)),
                  guarded.alpha);
    }
}

TEST(ErrorRate, ALeadersAdvantageIsNoVerdictOnTrimmedBlocksEither) {
    EXPECT_LT(false_alarms(simulate({.leader_gain = 0.02}, guarded, 500)), guarded.alpha);
}

TEST(ErrorRate, ALeadersAdvantageHidesNoSmallLossFromAPreciseRun) {
    constexpr Criteria precise{.delta_percent = 0.1, .precision_percent = 0.1, .max_blocks = 30};
    EXPECT_GT(simulate(decoding(-0.012, -0.003), precise, 200)[Verdict::slower], 0.97);
}

/// Whether any interval misses a true change of 0, in blocks enough to pass the wanted width by far.
bool ever_misses(double deviation, double level, std::mt19937_64& random) {
    std::normal_distribution<double> normal(0, deviation);
    Both<std::vector<double>> by_leader;
    for (int block = 0; block < 100; ++block) {
        by_leader[both_sides.at(block % 2)].push_back(normal(random));
        const std::optional<Interval> interval = precise_estimate(by_leader, level, 0.1).interval;
        if (interval && (interval->low_percent > 0 || interval->high_percent < 0)) {
            return true;
        }
    }
    return false;
}

TEST(ErrorRate, APreciseIntervalHoldsAtEveryLookWhateverTheSpread) {
    constexpr int runs = 1000;
    constexpr double level = 0.05;
    std::mt19937_64 random(1);
    for (const double deviation : {0.0005, 0.001, 0.0015, 0.002, 0.003}) {
        int misses = 0;
        for (int run = 0; run < runs; ++run) {
            misses += ever_misses(deviation, level, random) ? 1 : 0;
        }
        std::cout << "deviation " << deviation << ": " << misses << " of " << runs << " runs miss\n";
        EXPECT_LT(misses, level * runs);
    }
}

constexpr Criteria guarded_and_precise{.series = Series::trimmed, .precision_percent = 0.1};

TEST(ErrorRate, IdenticalArmsInAPreciseRunOnTrimmedBlocks) {
    EXPECT_LT(false_alarms(simulate({.switch_cost = 0.01}, guarded_and_precise, 500)), guarded.alpha);
}

TEST(ErrorRate, TheStallGuardHoldsInAPreciseRun) {
    Criteria criteria = guarded_and_precise;
    criteria.max_blocks = default_max_blocks;
    EXPECT_LT(simulate({.gain = 0.01, .tenth_slice_loss = 0.2}, criteria, 200)[Verdict::faster], 0.03);
    const Scenario eaten{.gain = 0.003, .tenth_slice_loss = 0.05, .switch_cost = 0.01};
    EXPECT_LT(simulate(eaten, criteria, 200)[Verdict::faster], 0.03);
}

TEST(ErrorRate, StartsThatLandInOneOfTwoLayoutsAreNoVerdictInAPreciseRun) {
    Scenario scenario = decoding(0);
    for (const double layout : {0.001, 0.005}) {
        scenario.layout = layout;
        const Criteria criteria{.precision_percent = 100 * layout};
        EXPECT_LT(false_alarms(simulate(scenario, criteria, 2000)), criteria.alpha);
    }
}

TEST(ErrorRate, AMatrixSharesOneBudget) {
    constexpr Criteria matrix{.series = Series::trimmed, .planned_cells = 24};
    EXPECT_LT(false_alarms(simulate({}, matrix, 1000)) * matrix.planned_cells, matrix.alpha);
}

TEST(ErrorRate, OnePercentIsFoundInEitherDirection) {
    EXPECT_GT(simulate({.gain = 0.01}, guarded, 200)[Verdict::faster], 0.97);
    EXPECT_GT(simulate({.gain = -0.01}, guarded, 200)[Verdict::slower], 0.97);
}

TEST(ErrorRate, AGainThatStallsEatIsNotCalledFaster) {
    EXPECT_LT(simulate({.gain = 0.01, .tenth_slice_loss = 0.2}, guarded, 200)[Verdict::faster], 0.03);
}

TEST(ErrorRate, ACostlySwitchOfProcessChangesNothing) {
    auto shares = simulate({.switch_cost = 0.01}, guarded, 1000);
    EXPECT_LT(false_alarms(shares), 0.02);
    EXPECT_GT(shares[Verdict::same], 0.95);
    const Scenario eaten{.gain = 0.003, .tenth_slice_loss = 0.05, .switch_cost = 0.01};
    EXPECT_LT(simulate(eaten, guarded, 200)[Verdict::faster], 0.03);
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
