// A sweep's rig on the real machine: processes, devices, the clock and the terminal. Where it saves is the
// caller's.
#pragma once

#include "bench/arms/lineup.hpp"
#include "bench/cli/progress.hpp"
#include "bench/cli/run_request.hpp"
#include "bench/measure/schedule/rig.hpp"

namespace fuselab::bench {

/// Its clock starts at `seconds_so_far`.
Rig real_rig(const RunRequest& request, Progress& progress, double seconds_so_far = 0);

Lineup build_lineup(const RunRequest& request, Progress& progress);

} // namespace fuselab::bench
