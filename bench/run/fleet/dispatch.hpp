// Takes a run to its end through jobs: a subrun for each loaded model, each to the first place with room.
#pragma once

#include "bench/measure/schedule/rig.hpp"
#include "bench/measure/schedule/timing_options.hpp"
#include "bench/run/fleet/place.hpp"
#include "bench/trace/options.hpp"

namespace fuselab::bench {

/// Like sweep(), and it saves each block as it arrives. The cells of a job that ends early are failed as
/// lost.
void dispatch(Run& run, const Places& places, const TimingOptions& timing, const CensusOptions& census,
              const Rig& rig);

} // namespace fuselab::bench
