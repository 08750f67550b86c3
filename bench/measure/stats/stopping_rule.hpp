// Decides after each block what a cell's timings show, and whether more are needed. The error rate holds at
// any stop: a verdict, the end of a budget, an interrupt. To resume, add the stored blocks and go on.
#pragma once

#include "bench/measure/stats/block_summary.hpp"
#include "bench/measure/stats/estimate.hpp"

#include <optional>
#include <span>
#include <vector>

namespace fuselab::bench {

inline constexpr int default_max_blocks = 30;

/// Fixed before the first block, and never changed in the light of the result.
struct Criteria {
    Series series = Series::total; // trimmed needs `fewest_pairs_to_trim`, and is guarded against stalls
    double alpha = 0.05;           // the chance of any false verdict in the whole run
    int planned_cells = 1;         // which share it
    double delta_percent = 0.5;    // smaller changes do not matter
    std::optional<double> precision_percent; // go on until the interval's half-width is at most this
    std::optional<int> max_blocks;           // else `default_max_blocks`, which a wanted precision overrides
};

class StoppingRule {
public:
    /// Throws when a criterion is out of its range.
    explicit StoppingRule(const Criteria& criteria);

    /// `first` is the arm that led the block.
    void add(const BlockSummary& block, Side first = Side::base);

    /// The cell's result if it stopped now. Before the first block its estimates mean nothing.
    [[nodiscard]] Judgement judgement() const;

private:
    [[nodiscard]] Estimate estimate_of(std::span<const double> series, double level) const;
    [[nodiscard]] bool enough(const Judgement& judgement) const;

    Criteria criteria_;
    std::vector<double> trimmed_;
    std::vector<double> total_;
    std::vector<Side> leaders_;
    int patch_stalls_ = 0;
    int base_stalls_ = 0;
};

Judgement judge(std::span<const Block> blocks, const Criteria& criteria);

/// Whether the interval, and not only the estimate, shows on which side of delta the change lies.
bool clears_delta(const Estimate& estimate, double delta_percent);

} // namespace fuselab::bench
