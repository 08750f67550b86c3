// Reduces the slices of one block to the few numbers that count as evidence. All are in log units, and
// positive when the patch is faster.
#pragma once

#include "bench/core/plan.hpp"
#include "bench/core/side.hpp"

#include <functional>
#include <span>

namespace fuselab::bench {

struct BlockSummary {
    double trimmed = 0;   // mean of ln(base / patch) without the lowest and the highest fifth
    double total = 0;     // ln(sum of base / sum of patch)
    int patch_stalls = 0; // pairs far below the block's median
    int base_stalls = 0;  // pairs far above it
    int pairs = 0;
};

/// With fewer pairs a block has no spread to tell a stall by, and only total time is judged.
inline constexpr int fewest_pairs_to_trim = 12;

/// The pairs come in the order timed. Throws when there is none, or when a time is not positive and finite.
BlockSummary summarize_block(std::span<const SlicePair> pairs);

/// How many slice pairs repay the cost of restarting both arms: even, and at least `fewest_pairs_to_trim`.
int pairs_per_block(double restart_seconds, double slice_seconds);

/// The arm that has led fewer blocks. When they are level, the coin chooses.
Side next_leader(Both<int> blocks_led, const std::function<bool()>& coin);

} // namespace fuselab::bench
