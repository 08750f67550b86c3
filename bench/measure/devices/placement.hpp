// From an arm's names for its devices, which change with its environment, to the cards themselves.
#pragma once

#include "bench/core/device.hpp"
#include "bench/measure/devices/vendor.hpp"

#include <map>
#include <set>
#include <string>
#include <vector>

namespace fuselab::bench {

/// How one arm chose its devices, or says that it did.
struct DeviceChoice {
    std::string names;    // "CUDA1/CUDA0", "CPU", or empty for all that it can see
    bool logical = false; // they are parts of its first device
    std::string gpu;      // the product's name, by which a Vulkan device is recognised
    EnvironmentChanges environment;
};

/// Empty for the processor.
struct Placement {
    Devices devices;            // those that can be read
    std::set<std::string> keys; // their UUIDs, and the names of the others
    std::string problem;        // why some could not be identified

    void add(const Placement& other);
    [[nodiscard]] bool overlaps(const Placement& other) const;
};

class DeviceMap {
public:
    explicit DeviceMap(std::vector<Vendor> vendors) : vendors_(std::move(vendors)) {}

    Placement locate(const DeviceChoice& choice);

private:
    Placement locate_one(const DeviceName& name, const DeviceChoice& choice);
    const Placement& visible(const Vendor& vendor, const EnvironmentChanges& environment);

    std::vector<Vendor> vendors_;
    std::map<std::pair<std::string, EnvironmentChanges>, Placement> visible_; // asking can take seconds
};

} // namespace fuselab::bench
