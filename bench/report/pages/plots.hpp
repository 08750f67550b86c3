// The plots of a report, each from plain rows to the text of an SVG file. None takes an empty list.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct PlottedChange {
    std::string label;
    Estimate estimate;
    Verdict verdict = Verdict::inconclusive; // only faster and slower get a colour
};

/// A row for each change, with its interval against the band of changes that do not matter.
std::string interval_plot(std::span<const PlottedChange> changes, double delta_percent);

struct PlottedLaunches {
    std::string label;
    Both<double> per_step;
};

std::string launch_plot(const std::string& title, std::span<const PlottedLaunches> rows);

struct PlottedTrend {
    std::string title;
    double delta_percent = 0;
    std::vector<PlottedChange> changes; // the oldest first
};

/// A panel for each trend, each with a scale of its own.
std::string history_plot(std::span<const PlottedTrend> trends);

struct PlottedSweep {
    std::string title;
    std::map<int, PlottedChange> by_prompt; // two sizes or more
};

/// A panel for each sweep, all on one scale: the patch's speed over the base's, against the prompt's size.
std::string prompt_plot(std::span<const PlottedSweep> sweeps);

} // namespace fuselab::bench
