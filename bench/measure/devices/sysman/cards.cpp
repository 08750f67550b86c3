#include "bench/measure/devices/sysman/cards.hpp"

#include "bench/measure/devices/sysman/loader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <span>
#include <thread>
#include <utility>

namespace fuselab::bench::sysman {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// The components of a card, such as its sensors, whose properties satisfy `wanted`.
template <class Handle, class Properties, class Wanted>
std::vector<Handle>
components(zes_device_handle_t card, ze_result_t (*list)(zes_device_handle_t, std::uint32_t*, Handle*),
           ze_result_t (*describe)(Handle, Properties*), zes_structure_type_t tag, Wanted wanted) {
    std::vector<Handle> found = handles<Handle>(list, card);
    std::erase_if(found, [&](Handle handle) {
        const std::optional<Properties> properties = ask(describe, handle, {.stype = tag});
        return !properties || !wanted(*properties);
    });
    return found;
}

std::vector<zes_freq_handle_t> clocks(zes_device_handle_t card, zes_freq_domain_t domain) {
    return components(card, FUSELAB_LEVEL_ZERO(zesDeviceEnumFrequencyDomains),
                      FUSELAB_LEVEL_ZERO(zesFrequencyGetProperties), ZES_STRUCTURE_TYPE_FREQ_PROPERTIES,
                      [&](const auto& clock) { return clock.type == domain; });
}

std::vector<zes_temp_handle_t> thermometers(zes_device_handle_t card) {
    const auto of_type = [&](zes_temp_sensors_t type) {
        return components(card, FUSELAB_LEVEL_ZERO(zesDeviceEnumTemperatureSensors),
                          FUSELAB_LEVEL_ZERO(zesTemperatureGetProperties), ZES_STRUCTURE_TYPE_TEMP_PROPERTIES,
                          [&](const auto& sensor) { return sensor.type == type; });
    };
    const std::vector<zes_temp_handle_t> on_die = of_type(ZES_TEMP_SENSORS_GPU);
    return on_die.empty() ? of_type(ZES_TEMP_SENSORS_GLOBAL) : on_die;
}

/// Domains overlap (the card holds the package, which holds the tiles), so only tiles may be added up.
std::vector<zes_pwr_handle_t> energy_meters(zes_device_handle_t card) {
    const auto domains = [&](bool of_tiles) {
        return components(card, FUSELAB_LEVEL_ZERO(zesDeviceEnumPowerDomains),
                          FUSELAB_LEVEL_ZERO(zesPowerGetProperties), ZES_STRUCTURE_TYPE_POWER_PROPERTIES,
                          [&](const auto& domain) { return (domain.onSubdevice != 0) == of_tiles; });
    };
    for (zes_pwr_handle_t whole : domains(false)) {
        if (ask(FUSELAB_LEVEL_ZERO(zesPowerGetEnergyCounter), whole)) {
            return {whole};
        }
    }
    return domains(true);
}

std::vector<zes_engine_handle_t> engines(zes_device_handle_t card) {
    return components(
        card, FUSELAB_LEVEL_ZERO(zesDeviceEnumEngineGroups), FUSELAB_LEVEL_ZERO(zesEngineGetProperties),
        ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES, [](const auto& group) {
            return group.type == ZES_ENGINE_GROUP_COMPUTE_ALL || group.type == ZES_ENGINE_GROUP_RENDER_ALL;
        });
}

std::set<Throttle> throttles_in(zes_freq_throttle_reason_flags_t reasons) {
    constexpr unsigned voltage = 1U << 7U; // these three are newer than some headers
    constexpr unsigned heat = 1U << 8U;
    constexpr unsigned power = 1U << 9U;
    constexpr std::pair<unsigned, Throttle> meanings[] = {
        {ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP | ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP |
             ZES_FREQ_THROTTLE_REASON_FLAG_CURRENT_LIMIT | power,
         Throttle::power},
        {ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT | heat, Throttle::thermal},
        {ZES_FREQ_THROTTLE_REASON_FLAG_PSU_ALERT | ZES_FREQ_THROTTLE_REASON_FLAG_HW_RANGE | voltage,
         Throttle::hardware}};
    std::set<Throttle> throttles;
    for (const auto& [mask, throttle] : meanings) {
        if ((reasons & mask) != 0) {
            throttles.insert(throttle);
        }
    }
    return throttles;
}

/// Sysman writes "unknown" for a text that it lacks.
std::string known_text(std::span<const char> field) {
    const std::string text(field.data(), strnlen(field.data(), field.size()));
    return text == "unknown" || text == "unkown" ? "" : text;
}

std::string uuid_text(const ze_device_uuid_t& uuid) {
    const auto hex = [&](int first, int last) {
        return fmt::format("{:02x}", fmt::join(uuid.id + first, uuid.id + last, ""));
    };
    return fmt::format("{}-{}-{}-{}-{}", hex(0, 4), hex(4, 6), hex(6, 8), hex(8, 10), hex(10, 16));
}

/// Sysman gives counters and their times, in micro-units, and leaves the rates to its caller.
struct Counter {
    std::uint64_t amount = 0;
    std::uint64_t time_us = 0;
};

std::optional<double> rate(const std::optional<Counter>& before, const std::optional<Counter>& now) {
    if (!before || !now || now->time_us <= before->time_us || now->amount < before->amount) {
        return std::nullopt;
    }
    return static_cast<double>(now->amount - before->amount) /
           static_cast<double>(now->time_us - before->time_us);
}

class Card : public Device {
public:
    Card(zes_device_handle_t handle, const zes_device_properties_t& properties)
        : handle_(handle),
          identity_{uuid_text(properties.core.uuid), known_text(properties.core.name),
                    known_text(properties.driverVersion)} {
        if (identity_.name.empty()) {
            identity_.name = known_text(properties.modelName);
        }
        if (const auto pci = ask(FUSELAB_LEVEL_ZERO(zesDevicePciGetProperties), handle,
                                 {.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES})) {
            const auto& at = pci->address;
            identity_.pci_address = pci_text(at.domain, at.bus, at.device, at.function);
        }
        if (std::ranges::count(properties.core.uuid.id, 0) == ZE_MAX_DEVICE_UUID_SIZE) {
            identity_.uuid = "intel-" + identity_.pci_address;
        }
        if (const auto state = memory()) {
            identity_.memory_bytes = state->size;
        }
    }

    [[nodiscard]] const DeviceIdentity& identity() const override { return identity_; }

    /// Power and utilisation are averages since the reading before.
    Reading read() override {
        Reading reading;
        read_clocks(reading);
        const std::optional<Counter> energy_before = std::exchange(energy_, energy());
        if (energy_) {
            reading.energy_joules = static_cast<double>(energy_->amount) * 1e-6;
        }
        reading.power_watts = rate(energy_before, energy_);
        reading.busy_percent = busy_percent();
        for (zes_temp_handle_t sensor : thermometers_) {
            reading.temperature_celsius = std::max(reading.temperature_celsius,
                                                   ask(FUSELAB_LEVEL_ZERO(zesTemperatureGetState), sensor));
        }
        if (const auto state = memory()) {
            reading.used_memory_bytes = state->size - state->free;
        }
        return reading;
    }

    std::optional<std::vector<DeviceProcess>> processes() override {
        const auto listed = ask_list(FUSELAB_LEVEL_ZERO(zesDeviceProcessesGetState),
                                     zes_process_state_t{.stype = ZES_STRUCTURE_TYPE_PROCESS_STATE}, handle_);
        if (!listed) {
            return std::nullopt;
        }
        std::vector<DeviceProcess> processes;
        for (const zes_process_state_t& process : *listed) {
            if (static_cast<int>(process.processId) != getpid()) { // Sysman itself holds the card open
                processes.push_back({static_cast<int>(process.processId), process.memSize});
            }
        }
        // Whoever finds the card in use asks next how busy it is, and that takes two samples.
        if (!processes.empty() && !engines_.empty() && Clock::now() - activity_read_ > 500ms) {
            busy_percent();
            std::this_thread::sleep_for(50ms);
        }
        return processes;
    }

private:
    /// Of several tiles, the slowest. A negative frequency is an unknown one.
    void read_clocks(Reading& reading) const {
        const auto state_of = [](zes_freq_handle_t clock, std::optional<double>& slowest_mhz) {
            const auto state = ask(FUSELAB_LEVEL_ZERO(zesFrequencyGetState), clock,
                                   {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE});
            if (state && state->actual >= 0) {
                slowest_mhz = std::min(slowest_mhz.value_or(state->actual), state->actual);
            }
            return state;
        };
        std::optional<zes_freq_throttle_reason_flags_t> reasons;
        for (zes_freq_handle_t clock : core_clocks_) {
            if (const auto state = state_of(clock, reading.clock_mhz)) {
                reasons = reasons.value_or(0) | state->throttleReasons;
            }
        }
        if (reasons) {
            reading.throttles = throttles_in(*reasons);
        }
        for (zes_freq_handle_t clock : memory_clocks_) {
            state_of(clock, reading.memory_clock_mhz);
        }
    }

    [[nodiscard]] std::optional<Counter> energy() const {
        std::optional<Counter> total;
        for (zes_pwr_handle_t meter : energy_meters_) {
            const auto counter = ask(FUSELAB_LEVEL_ZERO(zesPowerGetEnergyCounter), meter);
            if (!counter) {
                return std::nullopt;
            }
            total = {total.value_or(Counter{}).amount + counter->energy, counter->timestamp};
        }
        return total;
    }

    /// Of the busiest group of engines, unless the sample before is too old to tell of the present.
    std::optional<double> busy_percent() {
        const bool is_recent = Clock::now() - std::exchange(activity_read_, Clock::now()) <= 1s;
        std::optional<double> busiest;
        for (std::size_t i = 0; i < engines_.size(); ++i) {
            const auto stats = ask(FUSELAB_LEVEL_ZERO(zesEngineGetActivity), engines_[i]);
            const auto now =
                stats ? std::optional(Counter{stats->activeTime, stats->timestamp}) : std::nullopt;
            busiest = std::max(busiest, rate(std::exchange(activity_[i], now), now));
        }
        return busiest && is_recent ? std::optional(std::min(*busiest, 1.0) * 100) : std::nullopt;
    }

    [[nodiscard]] std::optional<zes_mem_state_t> memory() const {
        zes_mem_state_t total{.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
        for (zes_mem_handle_t module : memories_) {
            const auto state =
                ask(FUSELAB_LEVEL_ZERO(zesMemoryGetState), module, {.stype = ZES_STRUCTURE_TYPE_MEM_STATE});
            if (!state || state->free > state->size) {
                return std::nullopt;
            }
            total.size += state->size;
            total.free += state->free;
        }
        return total.size > 0 ? std::optional(total) : std::nullopt;
    }

    zes_device_handle_t handle_;
    DeviceIdentity identity_;
    std::vector<zes_freq_handle_t> core_clocks_ = clocks(handle_, ZES_FREQ_DOMAIN_GPU);
    std::vector<zes_freq_handle_t> memory_clocks_ = clocks(handle_, ZES_FREQ_DOMAIN_MEMORY);
    std::vector<zes_temp_handle_t> thermometers_ = thermometers(handle_);
    std::vector<zes_pwr_handle_t> energy_meters_ = energy_meters(handle_);
    std::vector<zes_engine_handle_t> engines_ = engines(handle_);
    std::vector<zes_mem_handle_t> memories_ =
        handles<zes_mem_handle_t>(FUSELAB_LEVEL_ZERO(zesDeviceEnumMemoryModules), handle_);
    std::optional<Counter> energy_;
    std::vector<std::optional<Counter>> activity_{engines_.size()};
    Clock::time_point activity_read_;
};

/// Before zesInit, a variable made the ordinary device handles serve Sysman too. Arms must not inherit it.
std::vector<zes_device_handle_t> cards_the_old_way() {
    constexpr const char* variable = "ZES_ENABLE_SYSMAN";
    const bool was_set = std::getenv(variable) != nullptr;
    setenv(variable, "1", 0);
    std::vector<zes_device_handle_t> cards = compute_devices();
    if (!was_set) {
        unsetenv(variable);
    }
    return cards;
}

std::vector<zes_device_handle_t> card_handles() {
    // Newer than some headers.
    const auto initialise = reinterpret_cast<ze_result_t (*)(std::uint32_t)>(find_function("zesInit"));
    const auto drivers = reinterpret_cast<decltype(&zeDriverGet)>(find_function("zesDriverGet"));
    const auto devices = reinterpret_cast<decltype(&zeDeviceGet)>(find_function("zesDeviceGet"));
    if (initialise == nullptr || initialise(0) != ZE_RESULT_SUCCESS) {
        return cards_the_old_way();
    }
    std::vector<zes_device_handle_t> cards;
    for (zes_driver_handle_t driver : handles<zes_driver_handle_t>(drivers)) {
        const auto own = handles<zes_device_handle_t>(devices, driver);
        cards.insert(cards.end(), own.begin(), own.end());
    }
    return cards;
}

} // namespace

Devices list_cards() {
    Devices cards;
    for (zes_device_handle_t handle : card_handles()) {
        const auto properties =
            ask(FUSELAB_LEVEL_ZERO(zesDeviceGetProperties), handle,
                {.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                 .core = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .type = ZE_DEVICE_TYPE_GPU}});
        if (properties && properties->core.type != ZE_DEVICE_TYPE_VPU) {
            cards.push_back(std::make_shared<Card>(handle, *properties));
        }
    }
    if (cards.empty()) {
        throw Error(ErrorKind::unsupported, "Level Zero lists no GPU that this user may open",
                    "install Intel's compute runtime, and join the group that owns /dev/dri/renderD*");
    }
    return cards;
}

} // namespace fuselab::bench::sysman
