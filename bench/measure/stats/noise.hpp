// How noisy a comparison is, and what that noise leaves to be resolved.
#pragma once

#include "bench/core/block.hpp"
#include "bench/core/verdict.hpp"

#include <optional>
#include <span>

namespace fuselab::bench {

/// The standard deviation of the blocks' numbers, apart from any advantage of the leader. Empty with fewer
/// than three.
std::optional<double> block_noise_percent(std::span<const Block> blocks, Series series);

/// The best precision that so many blocks reach: a change of this size is found about every second
/// time. Empty while the interval is unbounded.
std::optional<double> resolution_percent(double noise_percent, int blocks, double level);

} // namespace fuselab::bench
