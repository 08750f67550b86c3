#include "bench/measure/stats/noise.hpp"

#include "bench/measure/stats/block_summary.hpp"
#include "bench/measure/stats/estimate.hpp"

#include <cmath>
#include <vector>

namespace fuselab::bench {

std::optional<double> block_noise_percent(std::span<const Block> blocks, Series series) {
    if (blocks.size() < 3) {
        return std::nullopt;
    }
    std::vector<BlockChange> changes;
    for (const Block& block : blocks) {
        const BlockSummary summary = summarize_block(block.slices);
        changes.push_back({series == Series::trimmed ? summary.trimmed : summary.total, block.first});
    }
    return 100 * deviation_by_leader(changes);
}

std::optional<double> resolution_percent(double noise_percent, int blocks, double level) {
    const double reach = precision_in_reach(noise_percent / 100, blocks, level);
    return std::isfinite(reach) ? std::optional(100 * reach) : std::nullopt;
}

} // namespace fuselab::bench
