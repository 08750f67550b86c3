// The devices that cells run on, and holding them for one step of a sweep.
#pragma once

#include "bench/measure/devices/pool.hpp"
#include "bench/measure/schedule/rig.hpp"

#include <functional>
#include <span>

namespace fuselab::bench {

using Locate = std::function<Placement(const DeviceChoice&)>;

/// Of both arms: where they say that they ran, or until then, all that they might take.
Placement placement_of(const Run& run, const Cell& cell, const Locate& locate);

/// Those of the cells' devices that can be read.
Devices cards_under(const Run& run, std::span<const std::size_t> cells, const Rig& rig);

/// Waits until the cells' devices are free, and adds to the run's warnings if they never were.
DeviceLease occupy(Run& run, std::span<const std::size_t> cells, const Rig& rig);

/// The wait alone, for devices that were taken a while ago.
void await_quiet(Run& run, std::span<const std::size_t> cells, const Rig& rig);

} // namespace fuselab::bench
