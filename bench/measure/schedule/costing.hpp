// What an arm costs beside its speed. All of it is measured while that arm works alone and nothing is timed,
// so whatever the cards' counters show is its doing, even where a driver cannot tell processes apart.
#pragma once

#include "bench/measure/schedule/rig.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace fuselab::bench {

/// Of each card. Empty unless there are cards, and all of them tell.
std::vector<std::int64_t> used_memory_of(const Devices& cards);

/// Repeats `work`, which must be warm, for under a second or twice. Gives the growth of memory and the
/// energy.
Outcome<ArmCosts> costs_of_repeating(Session& session, const Work& work, const Devices& cards,
                                     const Rig& rig);

/// Raises the peak of host memory in each of these cells that the arm takes part in.
void note_host_memory(Run& run, std::span<const std::size_t> cells, std::size_t arm, Session& session);

} // namespace fuselab::bench
