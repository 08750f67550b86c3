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
    std::optional<Run> second; // a fresh run, made only to confirm a slowdown or a doubtful failure

    /// The second run was not picked for its result, so its figures are the fairer ones.
    [[nodiscard]] const Run& shown() const { return second ? *second : first; }
};

/// Through no fault that can be laid on the head: the base failed, or the time ran out.
bool measured_nothing(const Run& run);

/// Whether it has a failure that may be the machine's, and pass: a GPU that was full, a time limit, a base
/// that failed. Never when the head is at fault beyond doubt.
bool is_doubtful(const Run& run);

bool needs_confirming(const Run& first);

/// The ids of the cells that both runs show to be slower by more than delta.
std::vector<int> confirmed_slowdowns(const Evidence& evidence);

/// wrong, broken, not_fired or slower; empty when there is nothing to raise.
std::optional<Verdict> alert_of(const Evidence& evidence);

} // namespace fuselab::bench::github
