// The little of NVIDIA's management library that the lab calls, declared here since toolkits often lack
// nvml.h. Every call only reads. A test holds these declarations against the real header.
#pragma once

#include <array>

namespace fuselab::bench::nvml {

using Status = int;
inline constexpr Status success = 0;
inline constexpr Status not_supported = 3;
inline constexpr Status not_found = 6;
inline constexpr Status insufficient_size = 7;
inline constexpr Status driver_not_loaded = 9;
inline constexpr Status version_mismatch = 18;

inline constexpr int clock_sm = 1;
inline constexpr int clock_memory = 2;
inline constexpr int sensor_die = 0;
inline constexpr int policy_power = 0;
inline constexpr int policy_thermal = 1;

using Count = unsigned long long;

inline constexpr Count reasons_power = 0x04 | 0x80;   // the cap, and the supply's brake
inline constexpr Count reasons_thermal = 0x20 | 0x40; // by the driver, and by the hardware
inline constexpr Count reasons_hardware = 0x08;
inline constexpr Count not_available = ~Count{0};

using Handle = void*;
using Text = std::array<char, 96>;

struct PciInfo {
    std::array<char, 16> short_bus_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> bus_id;
};

struct Memory {
    Count total, free, used;
};

struct Utilization {
    unsigned gpu_percent, memory_percent;
};

struct Violation {
    Count timestamp_microseconds, nanoseconds;
};

struct Process {
    unsigned pid;
    Count memory_bytes;
    unsigned gpu_instance, compute_instance;
};

struct ProcessSample {
    unsigned pid;
    Count timestamp_microseconds;
    unsigned sm_percent, memory_percent, encoder_percent, decoder_percent;
};

/// A function that an older or newer driver may lack. Calling it then fails like any unsupported query.
template <class... Arguments>
struct Function {
    Status (*address)(Arguments...) = nullptr;

    Status operator()(Arguments... arguments) const {
        constexpr Status function_not_found = 13;
        return address == nullptr ? function_not_found : address(arguments...);
    }
};

struct Library {
    Function<char*, unsigned> driver_version;
    Function<unsigned*> device_count;
    Function<unsigned, Handle*> device_at;
    Function<Handle, char*, unsigned> uuid, name;
    Function<Handle, PciInfo*> pci_info;
    Function<Handle, Memory*> memory;
    Function<Handle, int, unsigned*> clock_mhz, temperature_celsius;
    Function<Handle, unsigned*> milliwatts;
    Function<Handle, Count*> millijoules, clock_reasons;
    Function<Handle, int, Violation*> violation;
    Function<Handle, Utilization*> utilization;
    Function<Handle, unsigned*, Process*> compute_processes, graphics_processes;
    Function<Handle, ProcessSample*, unsigned*, Count> process_samples;
};

/// $FUSELAB_NVML, or the driver's own, started. It stays open. Throws with what to do when it cannot be used.
Library open_library();

} // namespace fuselab::bench::nvml
