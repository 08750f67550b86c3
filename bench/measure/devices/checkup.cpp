#include "bench/measure/devices/checkup.hpp"

#include "bench/measure/devices/gate.hpp"
#include "bench/measure/devices/pool.hpp"
#include "bench/measure/devices/process_table.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>

namespace fuselab::bench {
namespace {

bool has_display_controller(const std::string& pci_id) {
    std::error_code no_bus;
    for (const auto& entry : std::filesystem::directory_iterator("/sys/bus/pci/devices", no_bus)) {
        std::string maker;
        std::string kind;
        std::ifstream(entry.path() / "vendor") >> maker;
        std::ifstream(entry.path() / "class") >> kind;
        if (maker == pci_id && kind.starts_with("0x03")) {
            return true;
        }
    }
    return false;
}

std::vector<std::string> unreadable(const GpuCheckup& gpu) {
    const Reading& reading = gpu.reading;
    std::vector<std::string> names;
    for (const auto& [name, is_known] : {std::pair{"clock", reading.clock_mhz.has_value()},
                                         {"temperature", reading.temperature_celsius.has_value()},
                                         {"power", reading.power_watts || reading.energy_joules},
                                         {"energy", reading.energy_joules.has_value()},
                                         {"throttling", reading.throttles.has_value()},
                                         {"utilisation", reading.busy_percent.has_value()},
                                         {"processes", gpu.processes.has_value()}}) {
        if (!is_known) {
            names.emplace_back(name);
        }
    }
    return names;
}

GpuCheckup look_at(Device& device) {
    GpuCheckup gpu{device.identity()};
    gpu.objection =
        objection_to(device, true); // first, so that the reading that is timed is not the driver's first
    const auto begun = std::chrono::steady_clock::now();
    gpu.reading = device.read();
    gpu.reading_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
    if (const auto processes = device.processes()) {
        std::ranges::transform(*processes, std::back_inserter(gpu.processes.emplace()), describe_process,
                               &DeviceProcess::pid);
    }
    gpu.unreadable = unreadable(gpu);
    gpu.is_locked = is_locked(lock_folder(), gpu.identity.uuid);
    return gpu;
}

} // namespace

VendorCheckup check_up(const Vendor& vendor) {
    VendorCheckup result{vendor.name,
                         vendor.source,
                         vendor.back_end,
                         !vendor.devices.empty() || has_display_controller(vendor.pci_id),
                         {},
                         vendor.problem};
    Devices visible;
    try {
        visible = vendor.devices.empty() ? Devices() : vendor.visible({});
    } catch (const Error& error) {
        result.problem = error.what();
    }
    for (const auto& device : vendor.devices) {
        GpuCheckup& gpu = result.gpus.emplace_back(look_at(*device));
        if (const auto place = std::ranges::find(visible, device); place != visible.end()) {
            gpu.device_name = vendor.back_end + std::to_string(place - visible.begin());
        }
    }
    return result;
}

} // namespace fuselab::bench
