// One start of some arms that is never evidence. It tries every cell of a group on them.
#pragma once

#include "bench/measure/schedule/group.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace fuselab::bench {

/// The memory that loaded arms take.
struct Footprint {
    std::int64_t host_bytes = 0;      // which no other start can share
    std::int64_t total_bytes = 0;     // on the host and the devices, for a machine where those are one memory
    std::optional<double> card_share; // of what was free on the card that they fill most, if the cards tell
};

/// Loads the arms together. Sets their `files`, the cells' `loaded`, `failures` and `costs`, and adds to the
/// group's paces.
Footprint run_trial(Run& run, Group& group, std::span<const std::size_t> arms, const Rig& rig);

/// Loads the arm once more, alone, and lowers its times to load and for each first request where this
/// start is quicker. The first may have paid for a cold disk.
void retime_start(Run& run, const Group& group, std::size_t arm, const Rig& rig);

} // namespace fuselab::bench
