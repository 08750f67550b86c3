#include "bench/analysis/gains.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fuselab::bench::analysis {
namespace {

/// Of the traced time of the launches that go. The fused kernel takes on their work, and in a GPU graph most
/// of a short kernel's time is hidden already.
constexpr double least_saved_share = 0.25;

/// What a host needs for a launch. Any more of a step's idle time is other work, which no fusion removes.
constexpr double longest_gap_ns = 5000;

bool is_heavy(const Graph& graph, const Group& group) {
    return std::ranges::any_of(group.nodes, [&](Id node) { return graph.is_heavy(node); });
}

} // namespace

Saving& Saving::operator+=(const Saving& other) {
    launches += other.launches;
    nanoseconds += other.nanoseconds;
    bytes += other.bytes;
    return *this;
}

Costs::Costs(const Step& step, const Graph& graph, const Placement& placement)
    : step_(step), graph_(graph), placement_(placement) {
    std::vector<double> times;
    double total = 0;
    for (const Launch& launch : step.launches) {
        if (launch.nanoseconds) {
            total += times.emplace_back(static_cast<double>(*launch.nanoseconds));
        }
    }
    if (total > 0 && times.size() == step.launches.size()) {
        total_ = total;
        std::ranges::sort(times);
        shortest_ = times[times.size() / 20];
    }
}

double Costs::nanoseconds(std::span<const std::size_t> launches) const {
    double sum = 0;
    for (const std::size_t launch : launches) {
        sum += static_cast<double>(step_.launches[launch].nanoseconds.value_or(0));
    }
    return sum;
}

std::span<const std::size_t> Costs::conversions(const Group& group) const {
    const Tensor& product = graph_[group.nodes.front()];
    if (!product.is_product() || product.sources.size() < 2 || group.launches.empty()) {
        return {};
    }
    const auto names = [&](std::size_t launch, Id source) {
        return std::ranges::count(step_.launches[launch].words, graph_[source].address) > 0;
    };
    const auto is_conversion = [&](std::size_t launch) {
        return names(launch, product.sources[1]) && !names(launch, product.sources[0]);
    };
    const auto last = group.launches.end() - 1;
    const auto first = std::find_if(group.launches.begin(), last, is_conversion);
    return {first, std::find_if_not(first, last, is_conversion)};
}

Saving Costs::of_fusing(std::span<const Id> nodes) const {
    Saving saving;
    std::set<const Group*> groups;
    for (const Id node : nodes) {
        if (const Group& group = placement_.group_of(node); std::ranges::includes(nodes, group.nodes)) {
            groups.insert(&group);
        }
    }
    std::set<Id> converted;
    bool has_heavy = false;
    double longest = 0;
    for (const Group* group : groups) {
        const Id last = group->nodes.back();
        saving.bytes += graph_.leaves(last, nodes) ? 0 : graph_[last].bytes;
        saving.launches += group == *groups.begin() ? 0 : 1;
        if (!is_heavy(graph_, *group)) {
            saving.nanoseconds += nanoseconds(group->launches);
            longest = std::max(longest, nanoseconds(group->launches));
            continue;
        }
        // A product still has to read its weights: only its launch and a repeated conversion can go.
        saving.nanoseconds += std::exchange(has_heavy, true) ? shortest_ : 0;
        const std::span<const std::size_t> conversion = conversions(*group);
        if (!conversion.empty() &&
            !converted.insert(graph_.origin(graph_[group->nodes.front()].sources[1])).second) {
            saving += {std::ssize(conversion), nanoseconds(conversion)};
        }
    }
    saving.nanoseconds -= has_heavy ? 0 : longest;
    return saving;
}

std::optional<Gain> Costs::gain(const Saving& saving) const {
    if (!total_) {
        return std::nullopt;
    }
    const double step = step_.timing ? step_.timing->step_seconds * 1e9 : *total_;
    const double gap =
        std::clamp((step - *total_) / static_cast<double>(step_.launches.size()), 0.0, longest_gap_ns);
    const auto percent = [](double share) { return 100 * share / (1 - std::min(share, 0.9)); };
    return Gain{percent(least_saved_share * saving.nanoseconds / std::max(step, *total_)),
                percent((saving.nanoseconds + gap * static_cast<double>(saving.launches)) / step)};
}

double Costs::seconds_to_resolve(double percent) const {
    constexpr Timing typical{.noise_percent = 0.3, .load_seconds = 3};
    constexpr double least_noise_percent = 0.15; // that of starting a process, which one start cannot show
    constexpr double deviations = 2.8;           // found four times in five, at the 5% level
    constexpr double fewest_rounds = 5;
    constexpr double timed_seconds = 1; // of a round
    const Timing timing = step_.timing.value_or(typical);
    const double noise = std::max(timing.noise_percent, least_noise_percent);
    const double rounds = std::max(fewest_rounds, std::ceil(std::pow(deviations * noise / percent, 2)));
    return rounds * (timing.load_seconds + std::max(timed_seconds, 8 * timing.step_seconds));
}

} // namespace fuselab::bench::analysis
