// Takes a run whose arms and cells are set to its end: pilots, census, checks, then rounds until each cell is
// settled.
#pragma once

#include "bench/measure/schedule/group.hpp"
#include "bench/measure/schedule/rig.hpp"
#include "bench/measure/schedule/timing_options.hpp"
#include "bench/trace/options.hpp"

#include <vector>

namespace fuselab::bench {

/// What remains to be done for a cell. A sweep asks only this, so a resumed run and a new one take the same
/// path.
bool wants_census(const Cell& cell);
bool wants_block(const Cell& cell);

/// With only those of their cells that have something left.
std::vector<Group> groups_with_work(const Run& run, const TimingOptions& timing, const Rig& rig);

/// What an arm does wrong is recorded, and the sweep goes on. Bad input throws, and only before the first
/// block. Interrupted passes through, and leaves `run` whole. It goes on from whatever `run` holds.
void sweep(Run& run, const TimingOptions& timing, const CensusOptions& census, const Rig& rig);

/// The first step of any sweep: takes the options, reopens lost cells, and saves.
void begin_sweep(Run& run, const TimingOptions& timing, const CensusOptions& census, const Rig& rig);

/// With the expectations judged afresh.
void save_progress(Run& run, const CensusOptions& census, const Rig& rig);
/// When only these cells have changed, so that the cost of a save does not grow with the run.
void save_progress(Run& run, std::span<const std::size_t> cells, const CensusOptions& census, const Rig& rig);

/// Adds the warnings and saves the run, however its sweep ended.
void conclude(Run& run, const CensusOptions& census, const Rig& rig,
              const std::optional<std::string>& why_cut_short = {});

} // namespace fuselab::bench
