// The test driver's Sysman. Card 0 tells everything; the others refuse, as they do to a user without
// privileges.
#include "tests/doubles/level_zero/driver.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace fuselab::test_driver {
namespace {

std::array<std::array<std::uint64_t, 8>, 4> components{};
bool initialised = false;

std::size_t index_of(const void* component) {
    return static_cast<decltype(components)::const_pointer>(component) - components.data();
}

template <std::uint32_t Count, class Handle>
ze_result_t list(zes_device_handle_t card, std::uint32_t* count, Handle* handles) {
    if (card_of(card) != 0) {
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    }
    return enumerate(count, handles, Count, [](Handle& handle, std::uint32_t i) {
        handle = reinterpret_cast<Handle>(&components.at(i));
    });
}

template <class Field, class Value>
ze_result_t answer(Field& field, Value value) {
    field = value;
    return ZE_RESULT_SUCCESS;
}

ze_result_t describe_card(zes_device_handle_t card, zes_device_properties_t* properties) {
    if (!initialised) {
        return ZE_RESULT_ERROR_UNINITIALIZED;
    }
    std::snprintf(properties->driverVersion, ZES_STRING_PROPERTY_SIZE,
                  card_of(card) == 0 ? "25.18.1" : "unknown");
    return describe(card, &properties->core);
}

ze_result_t list_processes(zes_device_handle_t card, std::uint32_t* count, zes_process_state_t* processes) {
    if (card_of(card) != 0) {
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }
    return enumerate(count, processes, 2, [](zes_process_state_t& process, std::uint32_t i) {
        process.processId = i == 0 ? getpid() : 1;
        process.memSize = 4096;
    });
}

} // namespace

ze_result_t start_sysman() {
    return answer(initialised, true);
}

void fill(ze_api_version_t version, ze_global_dditable_t& table) {
    table.pfnInit = [](ze_init_flags_t) {
        return std::getenv("ZES_ENABLE_SYSMAN") != nullptr ? start_sysman() : ZE_RESULT_SUCCESS;
    };
    if (knows(version, 10)) {
        set_entry(&table, 1, list_drivers); // InitDrivers
    }
}

void fill(ze_api_version_t version, zes_driver_dditable_t& table) {
    if (knows(version, 5)) {
        set_entry(&table, 2, list_drivers); // Get
    }
}

void fill(ze_api_version_t version, zes_device_dditable_t& table) {
    if (knows(version, 5)) {
        set_entry(&table, 29, list_devices); // Get
    }
    table.pfnGetProperties = describe_card;
    table.pfnProcessesGetState = list_processes;
    table.pfnPciGetProperties = [](zes_device_handle_t card, zes_pci_properties_t* pci) {
        return answer(pci->address, zes_pci_address_t{.bus = pci_bus_of(card)});
    };
    table.pfnEnumFrequencyDomains = list<3>;
    table.pfnEnumTemperatureSensors = list<3>;
    table.pfnEnumPowerDomains = list<3>;
    table.pfnEnumEngineGroups = list<2>;
    table.pfnEnumMemoryModules = list<2>;
}

/// The memory's clock, which is unknown, and those of two tiles.
void fill(ze_api_version_t /*version*/, zes_frequency_dditable_t& table) {
    table.pfnGetProperties = [](zes_freq_handle_t clock, zes_freq_properties_t* properties) {
        return answer(properties->type, index_of(clock) == 0 ? ZES_FREQ_DOMAIN_MEMORY : ZES_FREQ_DOMAIN_GPU);
    };
    table.pfnGetState = [](zes_freq_handle_t clock, zes_freq_state_t* state) {
        state->throttleReasons =
            std::array{ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT, ZES_FREQ_THROTTLE_REASON_FLAG_AVE_PWR_CAP,
                       ZES_FREQ_THROTTLE_REASON_FLAG_SW_RANGE}
                .at(index_of(clock));
        return answer(state->actual, std::array{-1, 2350, 2400}.at(index_of(clock)));
    };
}

/// The hottest of all, the die's and the memory's.
void fill(ze_api_version_t /*version*/, zes_temperature_dditable_t& table) {
    table.pfnGetProperties = [](zes_temp_handle_t sensor, zes_temp_properties_t* properties) {
        return answer(properties->type, static_cast<zes_temp_sensors_t>(index_of(sensor)));
    };
    table.pfnGetState = [](zes_temp_handle_t sensor, double* celsius) {
        return answer(*celsius, std::array{80, 67, 80}.at(index_of(sensor)));
    };
}

/// A tile, the card and its package. Half a second passes from one reading to the next.
void fill(ze_api_version_t /*version*/, zes_power_dditable_t& table) {
    table.pfnGetProperties = [](zes_pwr_handle_t domain, zes_power_properties_t* properties) {
        return answer(properties->onSubdevice, index_of(domain) == 0);
    };
    table.pfnGetEnergyCounter = [](zes_pwr_handle_t domain, zes_power_energy_counter_t* counter) {
        static std::uint64_t time_us = 0;
        time_us += 500'000;
        const std::uint64_t watts = std::array{50, 180, 150}.at(index_of(domain));
        return answer(*counter, zes_power_energy_counter_t{watts * time_us, time_us});
    };
}

/// Video engines that never rest, and compute engines that work a quarter of the time.
void fill(ze_api_version_t /*version*/, zes_engine_dditable_t& table) {
    table.pfnGetProperties = [](zes_engine_handle_t group, zes_engine_properties_t* properties) {
        return answer(properties->type,
                      index_of(group) == 0 ? ZES_ENGINE_GROUP_MEDIA_ALL : ZES_ENGINE_GROUP_COMPUTE_ALL);
    };
    table.pfnGetActivity = [](zes_engine_handle_t group, zes_engine_stats_t* stats) {
        static std::uint64_t time_us = 0;
        time_us += 1000;
        return answer(*stats, zes_engine_stats_t{index_of(group) == 0 ? time_us : time_us / 4, time_us});
    };
}

void fill(ze_api_version_t /*version*/, zes_memory_dditable_t& table) {
    table.pfnGetProperties = [](zes_mem_handle_t, zes_mem_properties_t* properties) {
        return answer(properties->location, ZES_MEM_LOC_DEVICE);
    };
    table.pfnGetState = [](zes_mem_handle_t, zes_mem_state_t* state) {
        state->size = card_bytes / 2;
        return answer(state->free, card_bytes / 2 - 4096);
    };
}

} // namespace fuselab::test_driver
