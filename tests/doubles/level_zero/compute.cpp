// The test driver's objects and memory.
#include "tests/doubles/level_zero/driver.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

namespace fuselab::test_driver {
namespace {

constexpr auto succeed = always<ZE_RESULT_SUCCESS>;

/// Freed objects go back to the heap, so their handles come up again, as a real driver's do.
struct Object {
    std::array<std::uint64_t, 8> read_by_loaders{};
    std::string name;
    std::uint32_t ticks = 0; // of the work that has signalled an event
};

/// For any function whose last parameter receives a new handle.
template <class... Parameters>
ze_result_t create(Parameters... arguments) {
    auto* handle = std::get<sizeof...(Parameters) - 1>(std::tuple(arguments...));
    *handle = reinterpret_cast<std::remove_reference_t<decltype(*handle)>>(new Object);
    return ZE_RESULT_SUCCESS;
}

template <class Handle>
ze_result_t destroy(Handle handle) {
    delete reinterpret_cast<Object*>(handle);
    return ZE_RESULT_SUCCESS;
}

std::string& name_of(ze_kernel_handle_t kernel) {
    return reinterpret_cast<Object*>(kernel)->name;
}

ze_result_t signal(ze_event_handle_t event, std::uint32_t ticks) {
    if (event != nullptr) {
        reinterpret_cast<Object*>(event)->ticks = ticks;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t copy_text(const std::string& text, std::size_t* size, char* destination) {
    if (destination != nullptr && *size > text.size()) {
        std::memcpy(destination, text.c_str(), text.size() + 1);
    }
    *size = text.size() + 1;
    return ZE_RESULT_SUCCESS;
}

struct Allocation {
    std::size_t bytes = 0;
    ze_memory_type_t type = ZE_MEMORY_TYPE_UNKNOWN;
    ze_device_handle_t device = nullptr;
};

// Never destroyed, since runtimes free memory from their exit handlers.
auto& memory_mutex = *new std::mutex;
auto& allocations = *new std::map<const char*, Allocation, std::greater<>>;

ze_result_t allocate(const Allocation& allocation, void** pointer) {
    constexpr std::size_t alignment = 1U << 16U;
    if (allocation.bytes > card_bytes || posix_memalign(pointer, alignment, allocation.bytes) != 0) {
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    std::memset(*pointer, 0, allocation.bytes);
    const std::scoped_lock lock(memory_mutex);
    allocations[static_cast<char*>(*pointer)] = allocation;
    return ZE_RESULT_SUCCESS;
}

ze_result_t release(ze_context_handle_t /*context*/, void* pointer) {
    const std::scoped_lock lock(memory_mutex);
    allocations.erase(static_cast<char*>(pointer));
    std::free(pointer);
    return ZE_RESULT_SUCCESS;
}

Allocation allocation_at(const void* pointer) {
    const std::scoped_lock lock(memory_mutex);
    const auto found = allocations.lower_bound(static_cast<const char*>(pointer));
    return found != allocations.end() && pointer < found->first + found->second.bytes ? found->second
                                                                                      : Allocation{};
}

} // namespace

void* extension_function(const char* name) {
    using Word = std::uintptr_t;
    const std::map<std::string_view, void*> functions = {
        {"zexCounterBasedEventCreate",
         reinterpret_cast<void*>(create<Word, Word, Word, Word, Word, Word, ze_event_handle_t*>)},
        {"zexCounterBasedEventCreate2",
         reinterpret_cast<void*>(create<Word, Word, Word, ze_event_handle_t*>)},
        {"zeCommandListImmediateAppendCommandListsExp", reinterpret_cast<void*>(succeed)},
        {"zeCommandListAppendLaunchKernelWithArguments", reinterpret_cast<void*>(succeed)},
        {"zeCommandListAppendGraphExp", reinterpret_cast<void*>(succeed)},
        {"zexCommandListAppendLaunchOfTheFuture", reinterpret_cast<void*>(succeed)},
    };
    return functions.contains(name) ? functions.at(name) : nullptr;
}

void fill(ze_api_version_t /*version*/, ze_context_dditable_t& table) {
    table.pfnCreate = create;
    table.pfnCreateEx = create;
    table.pfnDestroy = destroy;
}

void fill(ze_api_version_t /*version*/, ze_command_queue_dditable_t& table) {
    table.pfnCreate = create;
    table.pfnDestroy = destroy;
}

void fill(ze_api_version_t version, ze_command_list_dditable_t& table) {
    table.pfnCreate = create;
    table.pfnCreateImmediate = create;
    table.pfnDestroy = destroy;
    table.pfnAppendLaunchKernel = [](ze_command_list_handle_t, ze_kernel_handle_t,
                                     const ze_group_count_t* groups, ze_event_handle_t event, std::uint32_t,
                                     ze_event_handle_t*) {
        return groups != nullptr ? signal(event, 100 * groups->groupCountX)
                                 : ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    };
    table.pfnAppendMemoryCopy = [](ze_command_list_handle_t, void*, const void*, std::size_t,
                                   ze_event_handle_t event, std::uint32_t,
                                   ze_event_handle_t*) { return signal(event, 10); };
    table.pfnAppendBarrier = [](ze_command_list_handle_t, ze_event_handle_t event, std::uint32_t,
                                ze_event_handle_t*) { return signal(event, 1); };
    if (knows(version, 6)) {
        set_entry(&table, 28, succeed); // HostSynchronize
    }
    if (knows(version, 14)) {
        set_entry(&table, 36, succeed); // AppendLaunchKernelWithParameters
        set_entry(&table, 37, succeed); // AppendLaunchKernelWithArguments
    }
}

void fill(ze_api_version_t /*version*/, ze_event_pool_dditable_t& table) {
    table.pfnCreate = create;
    table.pfnDestroy = destroy;
}

void fill(ze_api_version_t /*version*/, ze_event_dditable_t& table) {
    table.pfnHostReset = [](ze_event_handle_t event) { return signal(event, 0); };
    table.pfnQueryKernelTimestamp = [](ze_event_handle_t event, ze_kernel_timestamp_result_t* stamps) {
        constexpr std::uint32_t start = 0xffff'fff0; // so that the ticks wrap
        stamps->global = stamps->context = {start, start + reinterpret_cast<Object*>(event)->ticks};
        return ZE_RESULT_SUCCESS;
    };
    table.pfnCreate = create;
    table.pfnDestroy = destroy;
}

void fill(ze_api_version_t /*version*/, ze_fence_dditable_t& table) {
    table.pfnCreate = create;
    table.pfnDestroy = destroy;
}

void fill(ze_api_version_t /*version*/, ze_module_dditable_t& table) {
    table.pfnCreate = [](ze_context_handle_t, ze_device_handle_t, const ze_module_desc_t*,
                         ze_module_handle_t* module, ze_module_build_log_handle_t* log) {
        return log != nullptr && create(log) != ZE_RESULT_SUCCESS ? ZE_RESULT_ERROR_UNKNOWN : create(module);
    };
    table.pfnDestroy = destroy;
    table.pfnGetProperties = [](ze_module_handle_t, ze_module_properties_t* properties) {
        properties->flags = 0;
        return ZE_RESULT_SUCCESS;
    };
}

void fill(ze_api_version_t /*version*/, ze_module_build_log_dditable_t& table) {
    table.pfnDestroy = destroy;
    table.pfnGetString = [](ze_module_build_log_handle_t, std::size_t* size, char* text) {
        return copy_text("", size, text);
    };
}

void fill(ze_api_version_t /*version*/, ze_kernel_dditable_t& table) {
    table.pfnCreate = [](ze_module_handle_t, const ze_kernel_desc_t* description,
                         ze_kernel_handle_t* kernel) {
        create(kernel);
        name_of(*kernel) = description->pKernelName;
        return ZE_RESULT_SUCCESS;
    };
    table.pfnDestroy = destroy;
    table.pfnGetName = [](ze_kernel_handle_t kernel, std::size_t* size, char* name) {
        return copy_text(name_of(kernel), size, name);
    };
    table.pfnGetProperties = [](ze_kernel_handle_t, ze_kernel_properties_t* properties) {
        *properties = {.stype = properties->stype,
                       .pNext = properties->pNext,
                       .numKernelArgs = 64,
                       .maxSubgroupSize = 16};
        return ZE_RESULT_SUCCESS;
    };
    table.pfnSuggestGroupSize = [](ze_kernel_handle_t, std::uint32_t, std::uint32_t, std::uint32_t,
                                   std::uint32_t* x, std::uint32_t* y, std::uint32_t* z) {
        *x = *y = *z = 1;
        return ZE_RESULT_SUCCESS;
    };
}

void fill(ze_api_version_t /*version*/, ze_mem_dditable_t& table) {
    table.pfnAllocDevice = [](ze_context_handle_t, const ze_device_mem_alloc_desc_t*, std::size_t bytes,
                              std::size_t, ze_device_handle_t device, void** pointer) {
        return allocate({bytes, ZE_MEMORY_TYPE_DEVICE, device}, pointer);
    };
    table.pfnAllocHost = [](ze_context_handle_t, const ze_host_mem_alloc_desc_t*, std::size_t bytes,
                            std::size_t,
                            void** pointer) { return allocate({bytes, ZE_MEMORY_TYPE_HOST}, pointer); };
    table.pfnAllocShared = [](ze_context_handle_t, const ze_device_mem_alloc_desc_t*,
                              const ze_host_mem_alloc_desc_t*, std::size_t bytes, std::size_t,
                              ze_device_handle_t device, void** pointer) {
        return allocate({bytes, ZE_MEMORY_TYPE_SHARED, device}, pointer);
    };
    table.pfnFree = release;
    table.pfnFreeExt = [](ze_context_handle_t context, const ze_memory_free_ext_desc_t*, void* pointer) {
        return release(context, pointer);
    };
    table.pfnGetAllocProperties = [](ze_context_handle_t, const void* pointer,
                                     ze_memory_allocation_properties_t* properties,
                                     ze_device_handle_t* device) {
        const Allocation allocation = allocation_at(pointer);
        properties->type = allocation.type;
        properties->pageSize = 1U << 16U;
        if (device != nullptr) {
            *device = allocation.device;
        }
        return ZE_RESULT_SUCCESS;
    };
}

} // namespace fuselab::test_driver
