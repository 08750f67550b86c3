// --resume: finds the run that is meant, and goes on with it as it was asked for.
#pragma once

#include "bench/core/run.hpp"
#include "bench/run/comparison.hpp"

#include <optional>

namespace fuselab::bench {

/// `which` is a number or "last". Other flags may change the run's budget and places, or repeat all of its
/// own; any other difference throws. Empty when they describe a run and the database has none yet, as after a
/// kill in its first moments: the caller then starts it.
std::optional<Run> resume(const std::string& which, const RunContext& context);

} // namespace fuselab::bench
