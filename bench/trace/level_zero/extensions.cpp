// Wrappers for the driver functions that a program gets from zeDriverGetExtensionFunctionAddress.
#include "bench/trace/level_zero/tracer.hpp"

#include <atomic>

namespace fuselab::bench::level_zero {
namespace {

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;

/// Passed by value, as ze_group_size_t is.
struct GroupSize {
    std::uint32_t x, y, z;
};

// Each of these has the parameters of the function that it follows.

void after_lists(List list, std::uint32_t count, List* appended, Event /*signal*/, std::uint32_t /*waits*/,
                 Event* /*awaited*/) {
    for (List one : std::span(appended, count)) {
        ledger().append_list(list, one);
    }
}

void launched_with_arguments(List list, ze_kernel_handle_t kernel, ze_group_count_t /*groups*/,
                             GroupSize /*size*/, void** /*arguments*/, const void* /*next*/, Event /*signal*/,
                             std::uint32_t /*waits*/, Event* /*awaited*/) {
    ledger().append_kernel(list, kernel);
}

void launched_with_parameters(List list, ze_kernel_handle_t kernel, const ze_group_count_t* /*groups*/,
                              const void* /*next*/, Event /*signal*/, std::uint32_t /*waits*/,
                              Event* /*awaited*/) {
    ledger().append_kernel(list, kernel);
}

void after_graph(List list, void* /*graph*/, void* /*next*/, Event /*signal*/, std::uint32_t /*waits*/,
                 Event* /*awaited*/) {
    ledger().append_unknown(list, replayed_graph);
}

void after_swap(List list, std::uint32_t /*count*/, std::uint64_t* /*commands*/,
                ze_kernel_handle_t* /*kernels*/) {
    ledger().append_unknown(list, swapped_kernels);
}

template <auto Handler>
class Wrapper;

template <class... Parameters, void (*Handler)(Parameters...)>
class Wrapper<Handler> {
public:
    /// Null when the wrapper already stands for another driver's function.
    static void* around(void* function) {
        void* known = nullptr;
        const bool is_ours = wrapped.compare_exchange_strong(known, function) || known == function;
        return is_ours ? reinterpret_cast<void*>(&call) : nullptr;
    }

private:
    static ze_result_t call(Parameters... arguments) {
        const std::uint64_t traced_before = calls_traced_on_this_thread();
        const ze_result_t result = reinterpret_cast<decltype(&call)>(wrapped.load())(arguments...);
        // A loader may hand out its own function, which the tracing layer has then reported.
        if (result == ZE_RESULT_SUCCESS && calls_traced_on_this_thread() == traced_before) {
            Handler(arguments...);
        }
        return result;
    }

    static inline std::atomic<void*> wrapped = nullptr;
};

struct Extension {
    std::string_view name;
    void* (*wrap)(void* function);
};

constexpr Extension extensions[] = {
    {"zeCommandListImmediateAppendCommandListsExp", Wrapper<after_lists>::around},
    {"zeCommandListAppendLaunchKernelWithArguments", Wrapper<launched_with_arguments>::around},
    {"zeCommandListAppendLaunchKernelWithParameters", Wrapper<launched_with_parameters>::around},
    {"zeCommandListAppendGraphExp", Wrapper<after_graph>::around},
    {"zeCommandListUpdateMutableCommandKernelsExp", Wrapper<after_swap>::around},
};

bool sounds_like_a_launch(const std::string& name) {
    const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
    return has("AppendLaunch") || has("AppendGraph") || has("AppendCommandLists");
}

} // namespace

void* watched_extension(const std::string& name, void* function) {
    if (function == nullptr) {
        return nullptr;
    }
    for (const Extension& extension : extensions) {
        if (void* wrapper = extension.name == name ? extension.wrap(function) : nullptr) {
            return wrapper;
        }
    }
    if (sounds_like_a_launch(name)) {
        ledger().give_up("took " + name + " from the driver, which bypasses tracing");
    }
    return function;
}

} // namespace fuselab::bench::level_zero
