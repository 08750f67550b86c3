#include "bench/core/conditions_summary.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

/// An H100 updates its counter ten times a second, so a shorter stretch says little.
constexpr double shortest_counted_seconds = 0.2;

struct Mean {
    double sum = 0;
    double weight = 0;

    [[nodiscard]] std::optional<double> value() const {
        return weight > 0 ? std::optional(sum / weight) : std::nullopt;
    }
};

DeviceSummary summarize(const std::vector<const Conditions*>& blocks) {
    DeviceSummary summary{blocks.front()->uuid, blocks.front()->gpu, blocks.front()->driver};
    Mean counted;
    Mean sampled;
    for (const Conditions* block : blocks) {
        if (block->clock_mhz) {
            summary.lowest_clock_mhz =
                std::min(*block->clock_mhz, summary.lowest_clock_mhz.value_or(*block->clock_mhz));
        }
        summary.highest_clock_mhz = std::max(summary.highest_clock_mhz, block->clock_mhz);
        summary.highest_temperature_celsius =
            std::max(summary.highest_temperature_celsius, block->temperature_celsius);
        if (block->joules && block->seconds >= shortest_counted_seconds) {
            counted = {counted.sum + *block->joules, counted.weight + block->seconds};
        }
        if (block->power_watts) {
            sampled = {sampled.sum + *block->power_watts, sampled.weight + 1};
        }
        if (block->throttles) {
            summary.throttled_blocks =
                summary.throttled_blocks.value_or(0) + (block->throttles->empty() ? 0 : 1);
            summary.throttles.insert(block->throttles->begin(), block->throttles->end());
        }
        if (block->foreign_processes) {
            summary.foreign_processes.insert(block->foreign_processes->begin(),
                                             block->foreign_processes->end());
        }
    }
    summary.mean_power_watts = counted.value() ? counted.value() : sampled.value();
    return summary;
}

} // namespace

std::vector<DeviceSummary> summarize_conditions(const Cell& cell) {
    std::map<std::string, std::vector<const Conditions*>> by_device;
    for (const Block& block : cell.blocks) {
        for (const Conditions& conditions : block.conditions) {
            by_device[conditions.uuid].push_back(&conditions);
        }
    }
    std::vector<DeviceSummary> summaries;
    summaries.reserve(by_device.size());
    for (const auto& [uuid, blocks] : by_device) {
        summaries.push_back(summarize(blocks));
    }
    return summaries;
}

// Power times the timed seconds, since a block's joules also cover its untimed steps. Block by block, since
// a resumed cell may have moved to another card.
std::optional<double> joules_per_token(const Cell& cell) {
    Mean energy;
    for (const Block& block : cell.blocks) {
        const auto is_counted = [](const Conditions& card) {
            return card.joules && card.seconds >= shortest_counted_seconds;
        };
        if (block.conditions.empty() || !std::ranges::all_of(block.conditions, is_counted)) {
            continue;
        }
        double watts = 0;
        for (const Conditions& card : block.conditions) {
            watts += *card.joules / card.seconds;
        }
        for (const SlicePair& slice : block.slices) {
            energy.sum += watts * (slice.base + slice.patch);
        }
        energy.weight += 2 * block.work * cell.sequences();
    }
    return cell.test.benchmark.empty() ? energy.value() : std::nullopt;
}

} // namespace fuselab::bench
