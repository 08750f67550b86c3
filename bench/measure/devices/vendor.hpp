// One maker's GPUs on this machine. To add a maker, write a function that returns this and list it in
// find_vendors().
#pragma once

#include "bench/core/device.hpp"
#include "bench/core/properties.hpp"

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

struct Vendor {
    std::string name;     // "NVIDIA"
    std::string source;   // of its readings: "NVML"
    std::string back_end; // what arms call its devices, before the number: "CUDA"
    std::string pci_id;   // "0x10de", by which `doctor` notices a card that has no working driver
    Devices devices;
    std::string problem; // why there are none: "cause; remedy"

    /// The devices that a program with this environment sees, in its order: the first is CUDA0. Throws when
    /// that cannot be told. Called only when there are devices.
    std::function<Devices(const EnvironmentChanges&)> visible;
};

/// Every maker, with or without devices. Libraries are opened now, so that the program starts without them.
std::vector<Vendor> find_vendors();

Vendor find_nvidia();
Vendor find_intel();
Vendor find_amd(const std::filesystem::path& sysfs = "/sys");

/// What that program of lib/fuselab prints. Throws, naming the runtime, when it fails.
std::string ask_for_order(std::string_view program, std::string_view runtime,
                          const EnvironmentChanges& environment);

} // namespace fuselab::bench
