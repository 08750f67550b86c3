// Chooses what the plots of a run, and of a GPU's history, show. Each is empty when there is nothing to draw.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/pages/trend.hpp"

#include <optional>

namespace fuselab::bench {

std::optional<std::string> plot_intervals(const Run& run);

/// The kernels that changed most in one decoding cell; with several patches, the total of each.
std::optional<std::string> plot_launches(const Run& run);

/// The first few models, each with its settings and pair of arms, that were timed at three sizes of prompt or
/// more.
std::optional<std::string> plot_prompts(const Run& run);

/// The first few trends that were timed more than once.
std::optional<std::string> plot_history(std::span<const Trend> trends);

} // namespace fuselab::bench
