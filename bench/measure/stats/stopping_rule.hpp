// Decides after each block what a cell's timings show, and whether more are needed. The error rate holds at
// any stop: a verdict, the end of a budget, an interrupt. To resume, add the stored blocks and go on.
#pragma once

#include "bench/core/plan.hpp"
#include "bench/core/verdict.hpp"
#include "bench/measure/stats/block_summary.hpp"
#include "bench/measure/stats/estimate.hpp"

#include <optional>
#include <span>
#include <vector>

namespace fuselab::bench {

/// With no cap given, a cell gets the first of these, and up to the second while that is likely to settle it.
inline constexpr int usual_max_blocks = 30;
inline constexpr int default_max_blocks = 60;

/// Fixed before the first block, and never changed in the light of the result.
struct Criteria {
    Series series = Series::total;           // trimmed needs `fewest_pairs_to_trim`
    double alpha = 0.05;                     // the chance of any false verdict in the whole run
    int planned_cells = 1;                   // which share it
    double delta_percent = 0.5;              // smaller changes do not matter
    std::optional<double> precision_percent; // go on until the interval's half-width is at most this
    std::optional<int> max_blocks;           // else the default caps, which a wanted precision overrides

    std::optional<int> usual_pairs; // a block with more is a long one; empty when the cell has no long blocks
    int least_pairs = 0;            // in all blocks, so that a rare stall has had its chance to show
    bool ignores_even_stalls = false; // the trimmed series needs no support from total time
};

class StoppingRule {
public:
    /// Throws when a criterion is out of its range.
    explicit StoppingRule(const Criteria& criteria);

    /// `first` is the arm that led the block.
    void add(const BlockSummary& block, Side first = Side::base);

    /// The cell's result if it stopped now. Before the first block its estimates mean nothing.
    [[nodiscard]] Judgement judgement() const;

    /// The last of the fewest blocks is long, so that no verdict comes without one. While the long blocks
    /// show something that the usual ones do not, the next is long too, and they alone are judged.
    [[nodiscard]] bool wants_long_block() const;

private:
    struct Entry {
        BlockSummary summary;
        Side first = Side::base;
        bool is_long = false;
    };

    /// Of all blocks, or of the long or the usual ones.
    [[nodiscard]] std::vector<BlockChange> changes(Series series, std::optional<bool> is_long = {}) const;
    [[nodiscard]] bool has_late_change() const;
    [[nodiscard]] bool trimmed_decides(const Judgement& judgement) const;
    [[nodiscard]] bool enough(const Judgement& judgement) const;

    Criteria criteria_;
    std::vector<Entry> blocks_;
    int pairs_ = 0;
    int patch_stalls_ = 0;
    int base_stalls_ = 0;
};

/// The rule, with these blocks added.
StoppingRule rule_after(std::span<const Block> blocks, const Criteria& criteria);

/// Whether the interval, and not only the estimate, shows on which side of delta the change lies.
bool clears_delta(const Estimate& estimate, double delta_percent);

/// Whether one arm has more stalls than chance explains.
bool stalls_are_uneven(const Judgement& judgement);

/// The standard deviation of the blocks' numbers, apart from any advantage of the leader. Empty with fewer
/// than three.
std::optional<double> block_noise_percent(std::span<const Block> blocks, Series series);

/// The best precision that so many blocks reach: a change of this size is found about every second
/// time. Empty while the interval is unbounded.
std::optional<double> resolution_percent(double noise_percent, int blocks, double level);

} // namespace fuselab::bench
