// NVIDIA's GPUs: read through NVML, and numbered as CUDA numbers them.
#include "bench/measure/devices/nvml.hpp"
#include "bench/measure/devices/vendor.hpp"
#include "bench/system/command.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <sstream>

namespace fuselab::bench {
namespace {

/// Calls a query whose last argument receives the answer.
template <class T, class Query, class... Arguments>
std::optional<T> ask(const Query& query, Arguments... arguments) {
    T answer{};
    return query(arguments..., &answer) == nvml::success ? std::optional(answer) : std::nullopt;
}

template <class Query, class... Arguments>
std::string ask_text(const Query& query, Arguments... arguments) {
    nvml::Text text{};
    return query(arguments..., text.data(), text.size()) == nvml::success ? text.data() : "";
}

/// `query` takes a count and a buffer. Another process may come between two calls, hence the spare room.
template <class T, class Query>
std::optional<std::vector<T>> ask_list(const Query& query) {
    std::vector<T> items(128);
    for (int attempt = 0; attempt < 3; ++attempt) {
        auto count = static_cast<unsigned>(items.size());
        const nvml::Status status = query(&count, items.data());
        if (status == nvml::success || status == nvml::not_found) {
            items.resize(status == nvml::success ? count : 0);
            return items;
        }
        if (status != nvml::insufficient_size) {
            break;
        }
        items.resize(2 * std::max<std::size_t>(count, items.size()));
    }
    return std::nullopt;
}

template <class T>
std::optional<double> in_thousands(const std::optional<T>& value) {
    return value ? std::optional(static_cast<double>(*value) / 1000) : std::nullopt;
}

std::set<Throttle> throttles_in(nvml::Count reasons) {
    std::set<Throttle> throttles;
    for (const auto& [mask, throttle] : {std::pair{nvml::reasons_power, Throttle::power},
                                         {nvml::reasons_thermal, Throttle::thermal},
                                         {nvml::reasons_hardware, Throttle::hardware}}) {
        if ((reasons & mask) != 0) {
            throttles.insert(throttle);
        }
    }
    return throttles;
}

class NvidiaDevice : public Device {
public:
    NvidiaDevice(const nvml::Library& library, nvml::Handle handle)
        : nvml_(library),
          handle_(handle),
          identity_{ask_text(nvml_.uuid, handle), ask_text(nvml_.name, handle),
                    ask_text(nvml_.driver_version)} {
        if (const auto pci = ask<nvml::PciInfo>(nvml_.pci_info, handle)) {
            identity_.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.0", pci->domain, pci->bus, pci->device);
        }
        nvml::Memory memory{};
        const nvml::Status status = nvml_.memory(handle, &memory);
        if (status == nvml::success) {
            identity_.memory_bytes = memory.total;
        }
        identity_.shares_host_memory = status == nvml::not_supported || is_one_memory_gpu(identity_.name);
    }

    [[nodiscard]] const DeviceIdentity& identity() const override { return identity_; }

    // What fades fastest once the work has stopped is read first.
    Reading read() override {
        Reading reading;
        reading.clock_mhz = ask<unsigned>(nvml_.clock_mhz, handle_, nvml::clock_sm);
        if (const auto reasons = ask<nvml::Count>(nvml_.clock_reasons, handle_)) {
            reading.throttles = throttles_in(*reasons);
        }
        reading.energy_joules = energy_joules();
        reading.power_watts = in_thousands(ask<unsigned>(nvml_.milliwatts, handle_));
        reading.memory_clock_mhz = ask<unsigned>(nvml_.clock_mhz, handle_, nvml::clock_memory);
        reading.temperature_celsius = ask<unsigned>(nvml_.temperature_celsius, handle_, nvml::sensor_die);
        if (const auto utilization = ask<nvml::Utilization>(nvml_.utilization, handle_)) {
            reading.busy_percent = utilization->gpu_percent;
        }
        reading.used_memory_bytes = used_memory_bytes();
        for (const auto& [policy, throttle] :
             {std::pair{nvml::policy_power, Throttle::power}, {nvml::policy_thermal, Throttle::thermal}}) {
            if (const auto violation = ask<nvml::Violation>(nvml_.violation, handle_, policy)) {
                reading.throttled_seconds[throttle] = static_cast<double>(violation->nanoseconds) * 1e-9;
            }
        }
        return reading;
    }

    std::optional<double> energy_joules() override {
        return in_thousands(ask<nvml::Count>(nvml_.millijoules, handle_));
    }

    std::optional<std::int64_t> used_memory_bytes() override {
        const auto memory = ask<nvml::Memory>(nvml_.memory, handle_);
        return memory ? std::optional<std::int64_t>(memory->used) : std::nullopt;
    }

    std::optional<std::vector<DeviceProcess>> processes() override {
        auto listed = ask_list<nvml::Process>(std::bind_front(nvml_.compute_processes, handle_));
        if (!listed) {
            return std::nullopt;
        }
        if (const auto drawing =
                ask_list<nvml::Process>(std::bind_front(nvml_.graphics_processes, handle_))) {
            listed->insert(listed->end(), drawing->begin(), drawing->end());
        }
        std::vector<DeviceProcess> processes;
        for (const nvml::Process& process : *listed) {
            const auto pid = static_cast<int>(process.pid);
            if (std::ranges::find(processes, pid, &DeviceProcess::pid) == processes.end()) {
                const bool is_known = process.memory_bytes != nvml::not_available;
                processes.push_back(
                    {pid, is_known ? std::optional<std::int64_t>(process.memory_bytes) : std::nullopt});
            }
        }
        if (!processes.empty()) {
            add_activity(processes);
        }
        return processes;
    }

private:
    /// A process with no sample in the last second was idle.
    void add_activity(std::vector<DeviceProcess>& processes) const {
        using namespace std::chrono;
        const auto since = duration_cast<microseconds>((system_clock::now() - 1s).time_since_epoch()).count();
        const auto samples = ask_list<nvml::ProcessSample>([&](unsigned* count, nvml::ProcessSample* items) {
            return nvml_.process_samples(handle_, items, count, since);
        });
        if (!samples) {
            return;
        }
        for (DeviceProcess& process : processes) {
            process.busy_percent = 0;
            for (const nvml::ProcessSample& sample : *samples) {
                if (static_cast<int>(sample.pid) == process.pid) {
                    process.busy_percent = std::max<double>(*process.busy_percent, sample.sm_percent);
                }
            }
        }
    }

    nvml::Library nvml_;
    nvml::Handle handle_;
    DeviceIdentity identity_;
};

Devices list_devices(const nvml::Library& library) {
    Devices devices;
    const unsigned count = ask<unsigned>(library.device_count).value_or(0);
    for (unsigned index = 0; index < count; ++index) {
        // A job that was given some of a machine's cards may not open the others.
        if (const auto handle = ask<nvml::Handle>(library.device_at, index)) {
            devices.push_back(std::make_shared<NvidiaDevice>(library, *handle));
        }
    }
    if (devices.empty()) {
        throw Error(ErrorKind::unsupported, "NVML lists no GPU that this user may open",
                    "see what nvidia-smi says");
    }
    return devices;
}

/// CUDA puts the fastest card first, where NVML goes by the bus, and it obeys CUDA_VISIBLE_DEVICES.
Devices in_cuda_order(const Devices& devices, const EnvironmentChanges& environment) {
    if (devices.size() == 1 && environment_value("CUDA_VISIBLE_DEVICES", environment).value_or("0") == "0") {
        return devices; // which spares the usual machine a start of CUDA
    }
    Devices visible;
    std::istringstream lines(ask_for_order("fuselab-cuda-order", "CUDA", environment));
    for (std::string uuid; lines >> uuid;) {
        const auto found =
            std::ranges::find(devices, uuid, [](const auto& device) { return device->identity().uuid; });
        if (found == devices.end()) {
            throw Error(ErrorKind::system, "CUDA lists " + uuid + ", which NVML does not know");
        }
        visible.push_back(*found);
    }
    return visible;
}

} // namespace

Vendor find_nvidia() {
    Vendor vendor{.name = "NVIDIA", .source = "NVML", .back_end = "CUDA", .pci_id = "0x10de"};
    try {
        vendor.devices = list_devices(nvml::open_library());
    } catch (const Error& error) {
        vendor.problem = error.what();
    }
    vendor.visible = std::bind_front(in_cuda_order, vendor.devices);
    return vendor;
}

} // namespace fuselab::bench
