#include "bench/measure/devices/nvml.hpp"

#include "bench/system/command.hpp"
#include "engine/base/error.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace fuselab::bench::nvml {
namespace {

/// Keeps an address that was already found, so that a second call names a fallback.
template <class... Arguments>
void bind(void* file, Function<Arguments...>& function, const char* name) {
    if (function.address == nullptr) {
        function.address = reinterpret_cast<Status (*)(Arguments...)>(dlsym(file, name));
    }
}

void start(void* file) {
    Function<> init;
    bind(file, init, "nvmlInit_v2");
    switch (const Status status = init()) {
    case success:
        return;
    case driver_not_loaded:
        throw Error(ErrorKind::unsupported, "the NVIDIA kernel module is not loaded",
                    "load it with `modprobe nvidia`, or start the container with its GPUs");
    case version_mismatch:
        throw Error(ErrorKind::unsupported, "NVML and the NVIDIA kernel module are of different versions",
                    "reboot to finish the driver's update");
    default:
        throw Error(ErrorKind::unsupported, fmt::format("NVML did not start (error {})", status),
                    "see what nvidia-smi says, and who may open /dev/nvidiactl");
    }
}

} // namespace

Library open_library() {
    const std::string path = environment_value("FUSELAB_NVML").value_or("libnvidia-ml.so.1");
    void* file = dlopen(path.c_str(), RTLD_LAZY);
    if (file == nullptr) {
        throw Error(ErrorKind::unsupported, path + " was not found",
                    "install the NVIDIA driver, or set FUSELAB_NVML to that file");
    }
    start(file);
    Library library;
    bind(file, library.driver_version, "nvmlSystemGetDriverVersion");
    bind(file, library.device_count, "nvmlDeviceGetCount_v2");
    bind(file, library.device_at, "nvmlDeviceGetHandleByIndex_v2");
    bind(file, library.uuid, "nvmlDeviceGetUUID");
    bind(file, library.name, "nvmlDeviceGetName");
    bind(file, library.pci_info, "nvmlDeviceGetPciInfo_v3");
    bind(file, library.memory, "nvmlDeviceGetMemoryInfo");
    bind(file, library.clock_mhz, "nvmlDeviceGetClockInfo");
    bind(file, library.temperature_celsius, "nvmlDeviceGetTemperature");
    bind(file, library.milliwatts, "nvmlDeviceGetPowerUsage");
    bind(file, library.millijoules, "nvmlDeviceGetTotalEnergyConsumption");
    bind(file, library.clock_reasons, "nvmlDeviceGetCurrentClocksEventReasons");
    bind(file, library.clock_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
    bind(file, library.violation, "nvmlDeviceGetViolationStatus");
    bind(file, library.utilization, "nvmlDeviceGetUtilizationRates");
    bind(file, library.compute_processes, "nvmlDeviceGetComputeRunningProcesses_v3");
    bind(file, library.compute_processes, "nvmlDeviceGetComputeRunningProcesses_v2");
    bind(file, library.graphics_processes, "nvmlDeviceGetGraphicsRunningProcesses_v3");
    bind(file, library.graphics_processes, "nvmlDeviceGetGraphicsRunningProcesses_v2");
    bind(file, library.process_samples, "nvmlDeviceGetProcessUtilization");
    return library;
}

} // namespace fuselab::bench::nvml
