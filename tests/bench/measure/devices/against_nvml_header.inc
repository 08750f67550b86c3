// Compiled, never run, by nvidia_test.cpp against the real header.
#include "bench/measure/devices/nvml.hpp"

#include <nvml.h>

#include <cstddef>
#include <type_traits>

namespace ours = fuselab::bench::nvml;

#define SAME_FIELD(Ours, field, Theirs, their_field)                                                          \
    static_assert(sizeof(ours::Ours) == sizeof(Theirs) &&                                                    \
                  offsetof(ours::Ours, field) == offsetof(Theirs, their_field) &&                            \
                  sizeof(ours::Ours::field) == sizeof(Theirs::their_field))

SAME_FIELD(PciInfo, domain, nvmlPciInfo_t, domain);
SAME_FIELD(PciInfo, bus, nvmlPciInfo_t, bus);
SAME_FIELD(PciInfo, device, nvmlPciInfo_t, device);
SAME_FIELD(Memory, total, nvmlMemory_t, total);
SAME_FIELD(Memory, used, nvmlMemory_t, used);
SAME_FIELD(Utilization, gpu_percent, nvmlUtilization_t, gpu);
SAME_FIELD(Violation, nanoseconds, nvmlViolationTime_t, violationTime);
SAME_FIELD(Process, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(Process, memory_bytes, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(ProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(ProcessSample, sm_percent, nvmlProcessUtilizationSample_t, smUtil);

static_assert(ours::not_supported == NVML_ERROR_NOT_SUPPORTED);
static_assert(ours::success == NVML_SUCCESS && ours::not_found == NVML_ERROR_NOT_FOUND);
static_assert(ours::insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(ours::driver_not_loaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(ours::version_mismatch == NVML_ERROR_LIB_RM_VERSION_MISMATCH);
static_assert(ours::clock_sm == NVML_CLOCK_SM && ours::clock_memory == NVML_CLOCK_MEM);
static_assert(ours::sensor_die == NVML_TEMPERATURE_GPU);
static_assert(ours::policy_power == NVML_PERF_POLICY_POWER && ours::policy_thermal == NVML_PERF_POLICY_THERMAL);
static_assert(ours::reasons_power == (nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown));
static_assert(ours::reasons_thermal == (nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown));
static_assert(ours::reasons_hardware == nvmlClocksThrottleReasonHwSlowdown);
static_assert(ours::not_available == static_cast<ours::Count>(NVML_VALUE_NOT_AVAILABLE));
static_assert(sizeof(ours::Text) >= NVML_DEVICE_UUID_V2_BUFFER_SIZE && sizeof(ours::Text) >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);

/// Passed alike: of one size, and if pointers, to things of one size.
template <class Ours, class Theirs>
constexpr bool alike() {
    if constexpr (std::is_same_v<Theirs, nvmlDevice_t>) {
        return std::is_same_v<Ours, ours::Handle>;
    } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
    } else {
        return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs>;
    }
}

template <class... Ours, class... Theirs>
constexpr bool same_call(ours::Function<Ours...>, nvmlReturn_t (*)(Theirs...)) {
    return (alike<Ours, Theirs>() && ...);
}

constexpr ours::Library library;
static_assert(same_call(library.driver_version, nvmlSystemGetDriverVersion));
static_assert(same_call(library.device_count, nvmlDeviceGetCount_v2));
static_assert(same_call(library.device_at, nvmlDeviceGetHandleByIndex_v2));
static_assert(same_call(library.uuid, nvmlDeviceGetUUID));
static_assert(same_call(library.name, nvmlDeviceGetName));
static_assert(same_call(library.pci_info, nvmlDeviceGetPciInfo_v3));
static_assert(same_call(library.memory, nvmlDeviceGetMemoryInfo));
static_assert(same_call(library.clock_mhz, nvmlDeviceGetClockInfo));
static_assert(same_call(library.temperature_celsius, nvmlDeviceGetTemperature));
static_assert(same_call(library.milliwatts, nvmlDeviceGetPowerUsage));
static_assert(same_call(library.millijoules, nvmlDeviceGetTotalEnergyConsumption));
static_assert(same_call(library.clock_reasons, nvmlDeviceGetCurrentClocksEventReasons));
static_assert(same_call(library.violation, nvmlDeviceGetViolationStatus));
static_assert(same_call(library.utilization, nvmlDeviceGetUtilizationRates));
static_assert(same_call(library.compute_processes, nvmlDeviceGetComputeRunningProcesses_v3));
static_assert(same_call(library.graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v3));
static_assert(same_call(library.process_samples, nvmlDeviceGetProcessUtilization));
