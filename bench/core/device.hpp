// A GPU of any maker, as the lab sees it: something to identify and to read, never to set. What a driver does
// not tell is empty, and no call throws.
#pragma once

#include "bench/core/conditions.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// Devices as llama.cpp names them: "CUDA0", "Vulkan1", "CPU".
struct DeviceName {
    std::string back_end; // in llama.cpp's letter case, if it is one of those that the lab knows
    std::size_t number = 0;
};

DeviceName parse_device_name(std::string_view name);

/// The same name, with its back end as in DeviceName.
std::string usual_spelling(std::string_view name);

/// Of one name or of a list: "CPU", "CPU0/CPU1", or llama-bench's "none".
bool names_cpu(std::string_view devices);

struct DeviceIdentity {
    std::string uuid; // lasts through reboots and renumbering
    std::string name;
    std::string driver; // its version
    std::string pci_address;
    std::optional<std::int64_t> memory_bytes;
    bool shares_host_memory = false; // what does not fit is then not refused, and can hang the machine
};

/// By the product's name.
inline bool is_one_memory_gpu(std::string_view name) {
    return name.find("GB10") != std::string_view::npos;
}

struct Reading {
    std::optional<double> clock_mhz;
    std::optional<double> memory_clock_mhz;
    std::optional<double> temperature_celsius;
    std::optional<double> power_watts;
    std::optional<double> energy_joules; // a counter: only differences mean anything
    std::optional<double> busy_percent;  // over the last second or less
    std::optional<std::int64_t> used_memory_bytes;
    std::optional<std::set<Throttle>> throttles;  // at this moment
    std::map<Throttle, double> throttled_seconds; // counters, which catch what two readings would miss
};

struct DeviceProcess {
    int pid = 0; // as the driver numbers it, which in a container may be as the host does
    std::optional<std::int64_t> memory_bytes;
    std::optional<double> busy_percent;
};

/// It is never read during a timed slice, and only by one thread at a time.
class Device {
public:
    virtual ~Device() = default;

    [[nodiscard]] virtual const DeviceIdentity& identity() const = 0;
    virtual Reading read() = 0;
    /// Parts of a reading, for a driver that gives them sooner alone.
    virtual std::optional<double> energy_joules() { return read().energy_joules; }
    virtual std::optional<std::int64_t> used_memory_bytes() { return read().used_memory_bytes; }
    /// All that have the device open, the lab's own arms too.
    virtual std::optional<std::vector<DeviceProcess>> processes() = 0;
};

using Devices = std::vector<std::shared_ptr<Device>>;

} // namespace fuselab::bench
