// How long the cells of a run will take, told before anything is built or started.
#pragma once

#include "bench/core/run.hpp"
#include "bench/measure/schedule/timing_options.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace fuselab::bench {

struct Knowledge {
    std::function<double(const Cell&)> model_bytes;
    std::function<bool(const Cell&)> on_gpu;
    std::function<std::optional<double>(const Cell&)> measured_pass_seconds; // in an earlier run
};

struct CellForecast {
    double block_seconds = 0;  // with its share of restarting the arms
    bool is_measured = false;  // or else guessed from the model's size
    double search_seconds = 0; // that its long block adds
};

struct Forecast {
    std::vector<CellForecast> cells;
    int fewest_blocks = 0; // before which no cell can have a verdict
    int most_blocks = 0;
    double shortest_seconds = 0;
    double longest_seconds = 0;
};

Forecast forecast(const Run& run, const TimingOptions& timing, const Knowledge& knowledge);

} // namespace fuselab::bench
