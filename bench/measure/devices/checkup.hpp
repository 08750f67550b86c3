// One look at a maker's GPUs, for `fuselab doctor`.
#pragma once

#include "bench/measure/devices/vendor.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct GpuCheckup {
    DeviceIdentity identity;
    std::string device_name; // "CUDA0"; empty when this environment hides it
    Reading reading;
    double reading_seconds = 0; // a block pays this twice, outside its slices
    std::optional<std::vector<std::string>> processes;
    std::vector<std::string> unreadable; // "energy", "throttling"
    bool is_locked = false;
    std::optional<std::string> objection;
};

struct VendorCheckup {
    std::string name;
    std::string source;
    std::string back_end;
    bool has_card = false; // on the bus, whether or not its driver works
    std::vector<GpuCheckup> gpus;
    std::string problem;
};

VendorCheckup check_up(const Vendor& vendor);

} // namespace fuselab::bench
