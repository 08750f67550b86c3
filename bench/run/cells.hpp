// The cells that a request makes, once its arms are there to say what kind of work they time.
#pragma once

#include "bench/arms/lineup.hpp"
#include "bench/core/cell.hpp"
#include "bench/run/request.hpp"

#include <vector>

namespace fuselab::bench {

/// Throws for a model file that is missing, and for a benchmark program that lists nothing.
std::vector<Cell> cells_for(const RunRequest& request, const Lineup& lineup);

} // namespace fuselab::bench
