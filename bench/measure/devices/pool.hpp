// This machine's devices, as a run uses them: found by name, locked, and waited for.
#pragma once

#include "bench/measure/devices/gate.hpp"
#include "bench/measure/devices/meter.hpp"
#include "bench/measure/devices/placement.hpp"
#include "bench/system/files.hpp"

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace fuselab::bench {

/// $FUSELAB_LOCKS, or /tmp: the one folder that all users of a machine share, whatever their TMPDIR.
std::filesystem::path lock_folder();

class DeviceLocks {
public:
    DeviceLocks() = default;
    /// Returns once it has them all, and tells `on_wait` of each key that another run holds.
    DeviceLocks(const std::filesystem::path& folder, const std::set<std::string>& keys,
                const std::function<void(const std::string& key)>& on_wait);

private:
    std::vector<FileLock> locks_;
};

/// Whether a run holds that device now.
bool is_locked(const std::filesystem::path& folder, const std::string& key);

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

    /// For devices that the run holds. Gives a warning for each that stayed busy.
    std::vector<std::string> await_quiet(const Placement& placement);

private:
    DeviceMap map_;
    Gate gate_;
    std::filesystem::path lock_folder_;
    Gate::Say say_;
    std::set<std::string> awaited_; // each is mentioned once
};

} // namespace fuselab::bench
