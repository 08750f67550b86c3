// When a head is worth waking someone for. A slowdown must lie beyond delta by its whole interval, and in two
// separate runs.
#pragma once

#include "bench/core/run.hpp"

#include <optional>
#include <vector>

namespace fuselab::bench::github {

/// The chance of any false speed verdict in a run of a pull request.
inline constexpr double alert_alpha = 0.01;

struct Evidence {
    Run first;
    std::optional<Run> second; // a fresh run, made only to confirm a slowdown

    /// The second run was not picked for its result, so its figures are the fairer ones.
    [[nodiscard]] const Run& shown() const { return second ? *second : first; }
};

bool needs_confirming(const Run& first);

/// The ids of the cells that both runs show to be slower by more than delta.
std::vector<int> confirmed_slowdowns(const Evidence& evidence);

/// wrong, broken, not_fired or slower; empty when there is nothing to raise.
std::optional<Verdict> alert_of(const Evidence& evidence);

} // namespace fuselab::bench::github
