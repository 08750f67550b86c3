// The test driver's cards, with properties plausible enough for SYCL's adapters.
#include "tests/doubles/level_zero/driver.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace fuselab::test_driver {
namespace {

/// Loaders may read the start of what a handle points to.
using Object = std::array<std::uint64_t, 8>;

Object the_driver{};
std::array<Object, 8> cards{};

ze_result_t list_extensions(ze_driver_handle_t /*driver*/, std::uint32_t* count,
                            ze_driver_extension_properties_t* extensions) {
    constexpr std::array names = {"ZE_experimental_immediate_command_list_append",
                                  "ZE_experimental_event_pool_counter_based",
                                  "ZE_experimental_global_offset"};
    return enumerate(count, extensions, names.size(), [&](auto& extension, std::uint32_t i) {
        std::snprintf(extension.name, sizeof extension.name, "%s", names.at(i));
        extension.version = ZE_MAKE_VERSION(1, 0);
    });
}

ze_result_t describe_compute(ze_device_handle_t /*device*/, ze_device_compute_properties_t* properties) {
    *properties = {properties->stype, properties->pNext, 1024, 1024, 1024, 1024, ~0U, ~0U, ~0U, 1U << 16U, 2,
                   {16, 32}};
    return ZE_RESULT_SUCCESS;
}

ze_result_t list_queue_groups(ze_device_handle_t /*device*/, std::uint32_t* count,
                              ze_command_queue_group_properties_t* groups) {
    return enumerate(count, groups, 1, [](auto& group, std::uint32_t) {
        group.flags =
            ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        group.maxMemoryFillPatternSize = 128;
        group.numQueues = 1;
    });
}

/// ZE_AFFINITY_MASK hides cards from programs, though not from Sysman.
ze_result_t list_visible_devices(ze_driver_handle_t /*driver*/, std::uint32_t* count,
                                 ze_device_handle_t* devices) {
    const char* mask = std::getenv("ZE_AFFINITY_MASK");
    std::vector<Object*> visible;
    for (std::uint32_t i = 0; i < card_count(); ++i) {
        if (mask == nullptr || std::strchr(mask, static_cast<char>('0' + i)) != nullptr) {
            visible.push_back(&cards.at(i));
        }
    }
    return enumerate(count, devices, visible.size(), [&](auto& device, std::uint32_t i) {
        device = reinterpret_cast<ze_device_handle_t>(visible[i]);
    });
}

} // namespace

std::uint32_t card_count() {
    const char* wanted = std::getenv("TEST_DRIVER_GPUS");
    return wanted != nullptr ? std::min<std::uint32_t>(std::strtoul(wanted, nullptr, 10), cards.size()) : 1;
}

std::uint32_t card_of(const void* device) {
    return static_cast<const Object*>(device) - cards.data();
}

ze_result_t list_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
    return enumerate(count, drivers, 1, [](auto& driver, std::uint32_t) {
        driver = reinterpret_cast<ze_driver_handle_t>(&the_driver);
    });
}

ze_result_t list_devices(ze_driver_handle_t /*driver*/, std::uint32_t* count, ze_device_handle_t* devices) {
    return enumerate(count, devices, card_count(), [](auto& device, std::uint32_t i) {
        device = reinterpret_cast<ze_device_handle_t>(&cards.at(i));
    });
}

/// Card 3 is larger than the others.
ze_result_t describe(ze_device_handle_t device, ze_device_properties_t* properties) {
    *properties = {.stype = properties->stype,
                   .pNext = properties->pNext,
                   .type = ZE_DEVICE_TYPE_GPU,
                   .vendorId = 0x8086,
                   .deviceId = 0xe20b,
                   .coreClockRate = 2400,
                   .maxMemAllocSize = card_bytes,
                   .maxHardwareContexts = 64,
                   .numThreadsPerEU = 8,
                   .physicalEUSimdWidth = 16,
                   .numEUsPerSubslice = 8,
                   .numSubslicesPerSlice = 4,
                   .numSlices = card_of(device) == 3 ? 8U : 5U,
                   .timerResolution =
                       properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? 20'000'000U : 50U,
                   .timestampValidBits = 64,
                   .kernelTimestampValidBits = 32};
    properties->uuid.id[0] = 0x86;
    properties->uuid.id[15] = static_cast<std::uint8_t>(card_of(device) + 1);
    std::snprintf(properties->name, sizeof properties->name, "Test GPU %u", card_of(device));
    return ZE_RESULT_SUCCESS;
}

void fill(ze_api_version_t /*version*/, ze_driver_dditable_t& table) {
    table.pfnGet = list_drivers;
    table.pfnGetApiVersion = [](ze_driver_handle_t, ze_api_version_t* version) {
        *version = ZE_API_VERSION_1_3;
        return ZE_RESULT_SUCCESS;
    };
    table.pfnGetProperties = [](ze_driver_handle_t, ze_driver_properties_t* properties) {
        properties->uuid = {};
        properties->driverVersion = 0x01060000 + 33000;
        return ZE_RESULT_SUCCESS;
    };
    table.pfnGetExtensionProperties = list_extensions;
    table.pfnGetExtensionFunctionAddress = [](ze_driver_handle_t, const char* name, void** function) {
        *function = extension_function(name);
        return *function != nullptr ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
    };
}

void fill(ze_api_version_t /*version*/, ze_device_dditable_t& table) {
    table.pfnGet = list_visible_devices;
    table.pfnPciGetPropertiesExt = [](ze_device_handle_t device, ze_pci_ext_properties_t* pci) {
        pci->address = {.bus = pci_bus_of(device)};
        return ZE_RESULT_SUCCESS;
    };
    table.pfnGetSubDevices = [](ze_device_handle_t, std::uint32_t* count, ze_device_handle_t*) {
        *count = 0;
        return ZE_RESULT_SUCCESS;
    };
    table.pfnGetProperties = describe;
    table.pfnGetComputeProperties = describe_compute;
    table.pfnGetCommandQueueGroupProperties = list_queue_groups;
    table.pfnGetModuleProperties = [](ze_device_handle_t, ze_device_module_properties_t* properties) {
        properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 4);
        properties->flags =
            ZE_DEVICE_MODULE_FLAG_FP16; // like an Arc A-series card, it has no double precision
        properties->maxArgumentsSize = 2048;
        return ZE_RESULT_SUCCESS;
    };
    table.pfnGetMemoryProperties = [](ze_device_handle_t, std::uint32_t* count,
                                      ze_device_memory_properties_t* memories) {
        return enumerate(count, memories, 1,
                         [](auto& memory, std::uint32_t) { memory.totalSize = card_bytes; });
    };
    table.pfnGetMemoryAccessProperties = [](ze_device_handle_t,
                                            ze_device_memory_access_properties_t* access) {
        access->hostAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        access->deviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        access->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        return ZE_RESULT_SUCCESS;
    };
}

} // namespace fuselab::test_driver
