// How sure a run is to be, what it may spend, and how it times.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/plan.hpp"

#include <optional>

namespace fuselab::bench {

struct TimingOptions {
    bool skipped = false;
    double delta_percent = 0.5;
    double alpha = 0.05;
    std::optional<double> precision_percent;
    std::optional<int> max_blocks;
    std::optional<double> limit_seconds;   // for the whole run
    std::optional<double> timeout_seconds; // for one request
    std::optional<Schedule> schedule;      // empty, like the next, when the pilot is to choose
    std::optional<Series> series;
    int resident_arms = 2;
    double wait_seconds = 300;       // for a busy card
    bool only_changed_cells = false; // do not time a cell whose arms launch the same kernels

    /// The one given, or else one that lets a hang be recorded within the run's limit.
    [[nodiscard]] double request_timeout_seconds() const;
};

Options timing_options(TimingOptions& timing);

} // namespace fuselab::bench
