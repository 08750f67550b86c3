// A sweep's rig on the real machine: processes, devices, the clock and the terminal. Where it saves is the
// caller's.
#pragma once

#include "bench/arms/lineup.hpp"
#include "bench/measure/schedule/rig.hpp"
#include "bench/run/progress.hpp"
#include "bench/run/request.hpp"

namespace fuselab::bench {

/// Its clock starts at `seconds_so_far`.
Rig real_rig(const RunRequest& request, Progress& progress, double seconds_so_far = 0);

Lineup build_lineup(const RunRequest& request, Progress& progress);

} // namespace fuselab::bench
