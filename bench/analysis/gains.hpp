// What a step's launches cost, and how much of that a fusion could save. A trace times each kernel alone,
// while in a real step its start hides behind the kernel before it; so a gain is a range.
#pragma once

#include "bench/analysis/placement.hpp"

namespace fuselab::bench::analysis {

struct Saving {
    std::int64_t launches = 0;
    double nanoseconds = 0; // of traced kernel time
    std::int64_t bytes = 0; // of middle results that need no longer be written

    Saving& operator+=(const Saving& other);
};

/// In percent of speed.
struct Gain {
    double low = 0;
    double high = 0;
};

/// Its arguments must outlive it.
class Costs {
public:
    Costs(const Step& step, const Graph& graph, const Placement& placement);

    /// Of all launches. Empty unless each has a time.
    [[nodiscard]] std::optional<double> total_nanoseconds() const { return total_; }
    [[nodiscard]] double nanoseconds(std::span<const std::size_t> launches) const;

    /// The launches with which a product converts its activation, before it reads any weight.
    [[nodiscard]] std::span<const std::size_t> conversions(const Group& group) const;

    /// From computing these nodes, which are sorted, together. A group that has other nodes too stays.
    [[nodiscard]] Saving of_fusing(std::span<const Id> nodes) const;

    [[nodiscard]] std::optional<Gain> gain(const Saving& saving) const;
    /// Roughly how long `fuselab run` needs to tell a gain of this size from none.
    [[nodiscard]] double seconds_to_resolve(double percent) const;

private:
    const Step& step_;
    const Graph& graph_;
    const Placement& placement_;
    std::optional<double> total_;
    double shortest_ = 0; // what a launch costs when it has next to nothing to do
};

} // namespace fuselab::bench::analysis
