#include "bench/measure/stats/block_summary.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace fuselab::bench {
namespace {

constexpr double stall_deviations = 4.45; // unscaled MADs: three standard deviations of normal noise
constexpr double smallest_stall = 0.001;

void require_duration(double seconds) {
    if (!std::isfinite(seconds) || seconds <= 0) {
        throw Error(ErrorKind::bad_input, fmt::format("a time of {} s is not a measurement", seconds),
                    "times must be positive and finite");
    }
}

double median_of_sorted(std::span<const double> values) {
    return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double trimmed_mean_of_sorted(std::span<const double> values) {
    const std::size_t dropped = values.size() / 5;
    const std::span<const double> kept = values.subspan(dropped, values.size() - 2 * dropped);
    return std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(kept.size());
}

double median_absolute_deviation(std::span<const double> values, double median) {
    std::vector<double> deviations(values.size());
    std::ranges::transform(values, deviations.begin(),
                           [&](double value) { return std::abs(value - median); });
    std::ranges::sort(deviations);
    return median_of_sorted(deviations);
}

/// In ABBA order the second slice of each pair follows a switch of process, and pays for it. So the arms gain
/// by turns, and left in, that swing would blunt both the trimming and the stall guard. The mean is kept.
void remove_switch_cost(std::span<double> gains) {
    std::array<std::vector<double>, 2> by_leader;
    for (std::size_t i = 0; i < gains.size(); ++i) {
        by_leader.at(i % 2).push_back(gains[i]);
    }
    std::ranges::for_each(by_leader, std::ranges::sort);
    const double swing = (median_of_sorted(by_leader[0]) - median_of_sorted(by_leader[1])) / 2;
    for (std::size_t i = 0; i < gains.size(); ++i) {
        gains[i] -= i % 2 == 0 ? swing : -swing;
    }
}

} // namespace

BlockSummary summarize_block(std::span<const SlicePair> pairs) {
    if (pairs.empty()) {
        throw Error(ErrorKind::internal, "a block has no slices");
    }
    std::vector<double> gains;
    gains.reserve(pairs.size());
    SlicePair sum;
    for (const SlicePair& pair : pairs) {
        require_duration(pair.base);
        require_duration(pair.patch);
        gains.push_back(std::log(pair.base) - std::log(pair.patch));
        sum.base += pair.base;
        sum.patch += pair.patch;
    }
    if (std::ssize(gains) >= fewest_pairs_to_trim) {
        remove_switch_cost(gains);
    }
    std::ranges::sort(gains);

    const double median = median_of_sorted(gains);
    const double stall =
        std::max(stall_deviations * median_absolute_deviation(gains, median), smallest_stall);
    const auto count = [&](auto is_stall) {
        return static_cast<int>(std::ranges::count_if(gains, is_stall));
    };
    return {.trimmed = trimmed_mean_of_sorted(gains),
            .total = std::log(sum.base) - std::log(sum.patch),
            .patch_stalls = count([&](double gain) { return gain < median - stall; }),
            .base_stalls = count([&](double gain) { return gain > median + stall; }),
            .pairs = static_cast<int>(pairs.size())};
}

int pairs_per_block(double restart_seconds, double slice_seconds) {
    require_duration(restart_seconds);
    require_duration(slice_seconds);
    constexpr double slice_to_process_noise = 3;
    constexpr double most_pairs = 1e6; // keeps the cast defined when a worker claims next to no time
    const double best = slice_to_process_noise * std::sqrt(restart_seconds / (2 * slice_seconds));
    const int even = 2 * static_cast<int>(std::ceil(std::min(best, most_pairs) / 2));
    return std::max(even, fewest_pairs_to_trim);
}

Side next_leader(Both<int> blocks_led, const std::function<bool()>& coin) {
    const bool patch_leads =
        blocks_led.base == blocks_led.patch ? coin() : blocks_led.patch < blocks_led.base;
    return patch_leads ? Side::patch : Side::base;
}

} // namespace fuselab::bench
