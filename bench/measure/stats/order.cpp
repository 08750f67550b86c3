#include "bench/measure/stats/order.hpp"

#include "bench/measure/stats/block_summary.hpp"

#include <algorithm>
#include <vector>

namespace fuselab::bench {

Side next_leader(Both<int> blocks_led, const std::function<bool()>& coin) {
    const bool patch_leads =
        blocks_led.base == blocks_led.patch ? coin() : blocks_led.patch < blocks_led.base;
    return patch_leads ? Side::patch : Side::base;
}

bool leader_shows(std::span<const Block> blocks) {
    Both<std::vector<double>> changes;
    for (const Block& block : blocks) {
        changes[block.first].push_back(summarize_block(block.slices).total);
    }
    constexpr std::size_t fewest = 4; // which chance parts so neatly once in 35 times
    if (std::min(changes.base.size(), changes.patch.size()) < fewest) {
        return false;
    }
    const auto base = std::ranges::minmax(changes.base);
    const auto patch = std::ranges::minmax(changes.patch);
    return base.max < patch.min || patch.max < base.min;
}

} // namespace fuselab::bench
