// Chooses a cell's timing plan from its costs, and cuts its blocks into slices.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/cell.hpp"
#include "bench/measure/schedule/timing_options.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct Paces {
    double pass_seconds = 0;               // one arm doing the whole test once
    double restart_seconds = 0;            // getting both arms ready
    std::optional<double> ceiling_seconds; // what a limit on the run leaves for this cell in a block
    bool on_gpu = false;
    bool starts_together = false; // several rounds load at once
    bool differ_plainly = false;  // the arms did, when they were first tried
};

/// The passes of a fresh process that are slower than the rest.
int warm_ups_needed(bool on_gpu);

TimingPlan plan_timing(const Test& test, Schedule schedule, const TimingOptions& timing, const Paces& paces);

/// The cell's whole test.
Work whole_work(const Cell& cell);

/// The slices of the cell's next block, in order. Each pass of each block has a seed of its own.
std::vector<Work> next_slices(const Cell& cell, const TimingPlan& plan);

} // namespace fuselab::bench
