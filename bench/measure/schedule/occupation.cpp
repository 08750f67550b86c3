#include "bench/measure/schedule/occupation.hpp"

namespace fuselab::bench {
namespace {

Placement placement_of_all(const Run& run, std::span<const std::size_t> cells, const Rig& rig) {
    Placement placement;
    for (const std::size_t index : cells) {
        placement.add(placement_of(run, run.cells[index], std::bind_front(&DevicePool::locate, rig.pool)));
    }
    return placement;
}

} // namespace

Placement placement_of(const Run& run, const Cell& cell, const Locate& locate) {
    const auto asked = find(cell.settings, setting::devices);
    Placement both;
    for (const Side side : both_sides) {
        const Arm& arm = run.arm(cell, side);
        const Placement placement =
            locate({.names = asked.value_or(find(cell.loaded[side], reported::devices).value_or("")),
                    .logical = has(cell.settings, setting::logical_devices),
                    .gpu = find(cell.loaded[side], reported::gpu).value_or(""),
                    .environment = arm.environment});
        // A name that only a user's own worker has spoken, and no driver knows, may mean anything.
        if (asked || arm.family != Family::other || !placement.devices.empty()) {
            both.add(placement);
        }
    }
    return both;
}

Devices cards_under(const Run& run, std::span<const std::size_t> cells, const Rig& rig) {
    return rig.pool ? placement_of_all(run, cells, rig).devices : Devices{};
}

void await_quiet(Run& run, std::span<const std::size_t> cells, const Rig& rig) {
    if (rig.pool) {
        for (const std::string& warning : rig.pool->await_quiet(placement_of_all(run, cells, rig))) {
            run.add_warning(warning);
        }
    }
}

DeviceLease occupy(Run& run, std::span<const std::size_t> cells, const Rig& rig) {
    if (!rig.pool) {
        return {};
    }
    DeviceLease lease = rig.pool->occupy(placement_of_all(run, cells, rig));
    for (const std::string& warning : lease.warnings) {
        run.add_warning(warning);
    }
    return lease;
}

} // namespace fuselab::bench
