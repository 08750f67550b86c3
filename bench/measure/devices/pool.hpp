// This machine's devices, as a run uses them: found by name, locked, and waited for.
#pragma once

#include "bench/measure/devices/device_locks.hpp"
#include "bench/measure/devices/gate.hpp"
#include "bench/measure/devices/meter.hpp"
#include "bench/measure/devices/placement.hpp"

#include <filesystem>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Devices that are the run's own for as long as this lives.
struct DeviceLease {
    DeviceLocks locks;
    Meter meter;
    std::vector<std::string> warnings;
};

class DevicePool {
public:
    DevicePool(std::vector<Vendor> vendors, std::filesystem::path lock_folder, double wait_seconds,
               const Gate::Say& say);

    Placement locate(const DeviceChoice& choice) { return map_.locate(choice); }

    /// Waits for other runs with no limit, since they end, and then for other work within the limit.
    DeviceLease occupy(const Placement& placement);

private:
    DeviceMap map_;
    Gate gate_;
    std::filesystem::path lock_folder_;
    Gate::Say say_;
    std::set<std::string> awaited_; // each is mentioned once
};

} // namespace fuselab::bench
