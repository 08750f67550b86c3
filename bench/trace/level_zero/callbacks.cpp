// The calls that the tracing layer reports, most of them only after they have succeeded. Callbacks are
// registered by name, since a loader is often newer than the headers, and a launch call that went
// unregistered would be missed in silence.
#include "bench/trace/level_zero/tracer.hpp"

#include <layers/zel_tracing_register_cb.h>
#include <loader/ze_loader.h>

#include <algorithm>
#include <array>

namespace fuselab::bench::level_zero {
namespace {

// A callback gets a pointer to each argument. These are the leading ones, by the specification.
struct OnList {
    ze_command_list_handle_t* list;
};

/// The event to signal comes after so many more arguments.
template <std::size_t Others>
struct Launch {
    ze_command_list_handle_t* list;
    ze_kernel_handle_t* kernel;
    std::array<void*, Others> others;
    ze_event_handle_t* signal;
};

struct AppendLists {
    ze_command_list_handle_t* list;
    std::uint32_t* count;
    ze_command_list_handle_t** appended;
};

struct Clone {
    ze_command_list_handle_t* original;
    ze_command_list_handle_t** clone;
};

decltype(&zelLoaderTranslateHandle) translate_handle = nullptr;
thread_local std::uint64_t calls_traced = 0;

/// With several drivers the loader hands out handles of its own, while extension functions take the driver's.
Handle driver_handle(zel_handle_type_t type, void* handle) {
    void* translated = nullptr;
    const bool ok =
        translate_handle != nullptr && translate_handle(type, handle, &translated) == ZE_RESULT_SUCCESS;
    return ok ? translated : handle;
}

Handle of(ze_command_list_handle_t list) {
    return driver_handle(ZEL_HANDLE_COMMAND_LIST, list);
}

Handle of(ze_kernel_handle_t kernel) {
    return driver_handle(ZEL_HANDLE_KERNEL, kernel);
}

void kernel_created(const ze_kernel_create_params_t& call) {
    ledger().create_kernel(of(**call.pphKernel), (*call.pdesc)->pKernelName);
}

void list_created(const ze_command_list_create_params_t& call) {
    ledger().create_list(of(**call.pphCommandList), false);
}

void immediate_list_created(const ze_command_list_create_immediate_params_t& call) {
    ledger().create_list(of(**call.pphCommandList), true);
    timer().add_list(**call.pphCommandList, *call.phContext, *call.phDevice);
}

void list_ending(const OnList& call) {
    timer().remove_list(*call.list);
}

void context_ending(const ze_context_destroy_params_t& call) {
    timer().remove_context(*call.phContext);
}

void host_waited(const OnList& /*call*/) {
    timer().collect();
}

void argument_set(const ze_kernel_set_argument_value_params_t& call) {
    if (ledger().keeps_arguments()) { // no value stands for a null pointer, or for local memory
        const auto* value = static_cast<const std::byte*>(*call.ppArgValue);
        ledger().set_argument(of(*call.phKernel), *call.pargIndex,
                              {value, value != nullptr ? *call.pargSize : 0});
    }
}

void list_cloned(const Clone& call) {
    ledger().clone_list(of(*call.original), of(**call.clone));
}

void list_reset(const OnList& call) {
    ledger().reset_list(of(*call.list));
}

template <std::size_t Others>
void kernel_coming(const Launch<Others>& call) {
    timer().before(*call.list, *call.signal);
}

void kernel_appended(void* arguments, ze_result_t result, void* /*tracer_data*/, void** /*call_data*/) {
    ++calls_traced;
    const auto& call = *static_cast<const Launch<1>*>(arguments);
    timer().after(*call.list,
                  result == ZE_RESULT_SUCCESS ? ledger().append_kernel(of(*call.list), of(*call.kernel)) : 0);
}

/// A back end may compute a node by a copy, but not by one to or from the host.
bool may_be_a_node(const ze_command_list_append_memory_copy_params_t& call) {
    return ledger().keeps_arguments() && timer().is_device_memory(*call.phCommandList, *call.psrcptr) &&
           timer().is_device_memory(*call.phCommandList, *call.pdstptr);
}

void copy_coming(const ze_command_list_append_memory_copy_params_t& call) {
    if (may_be_a_node(call)) {
        timer().before(*call.phCommandList, *call.phSignalEvent);
    }
}

void copy_appended(void* arguments, ze_result_t result, void* /*tracer_data*/, void** /*call_data*/) {
    const auto& call = *static_cast<const ze_command_list_append_memory_copy_params_t*>(arguments);
    const bool counts = result == ZE_RESULT_SUCCESS && may_be_a_node(call);
    timer().after(*call.phCommandList,
                  counts ? ledger().append_copy(of(*call.phCommandList), *call.psrcptr, *call.pdstptr) : 0);
}

void lists_appended(const AppendLists& call) {
    for (ze_command_list_handle_t appended : std::span(*call.appended, *call.count)) {
        ledger().append_list(of(*call.list), of(appended));
    }
}

void lists_executed(const ze_command_queue_execute_command_lists_params_t& call) {
    for (ze_command_list_handle_t list : std::span(*call.pphCommandLists, *call.pnumCommandLists)) {
        ledger().execute(of(list));
    }
}

void device_chosen_kernels_appended(const OnList& call) {
    ledger().append_unknown(of(*call.list), "launched a number of kernels that only the device knows");
}

void kernels_swapped(const OnList& call) {
    ledger().append_unknown(of(*call.list), swapped_kernels);
}

void graph_appended(const OnList& call) {
    ledger().append_unknown(of(*call.list), replayed_graph);
}

/// What is appended from now on is recorded and not launched, even on an immediate list.
void capture_begun(const OnList& /*call*/) {
    ledger().give_up("captured a Level Zero graph");
}

void extension_looked_up(const ze_driver_get_extension_function_address_params_t& call) {
    void*& function = **call.pppFunctionAddress;
    function = watched_extension(*call.pname, function);
}

using Handler = void(void* arguments, ze_result_t result, void* tracer_data, void** call_data);

template <class Arguments>
void pass_on(void (*handler)(const Arguments&), const void* arguments) {
    handler(*static_cast<const Arguments*>(arguments));
}

template <auto Function>
void on_success(void* arguments, ze_result_t result, void* /*tracer_data*/, void** /*call_data*/) {
    ++calls_traced;
    if (result == ZE_RESULT_SUCCESS) {
        pass_on(Function, arguments);
    }
}

template <auto Function>
void beforehand(void* arguments, ze_result_t /*result*/, void* /*tracer_data*/, void** /*call_data*/) {
    pass_on(Function, arguments);
}

struct Callback {
    const char* call; // without its "ze"
    Handler* epilogue;
    Handler* prologue = nullptr;
};

constexpr Callback callbacks[] = {
    {"KernelCreate", on_success<kernel_created>},
    {"KernelSetArgumentValue", on_success<argument_set>},
    {"ContextDestroy", nullptr, beforehand<context_ending>},
    {"CommandListDestroy", nullptr, beforehand<list_ending>},
    {"CommandListHostSynchronize", on_success<host_waited>},
    {"EventHostSynchronize", on_success<host_waited>},
    {"CommandListAppendMemoryCopy", copy_appended, beforehand<copy_coming>},
    {"CommandListCreate", on_success<list_created>},
    {"CommandListCreateImmediate", on_success<immediate_list_created>},
    {"CommandListCreateCloneExp", on_success<list_cloned>},
    {"CommandListReset", on_success<list_reset>},
    {"CommandListAppendLaunchKernel", kernel_appended, beforehand<kernel_coming<1>>},
    {"CommandListAppendLaunchCooperativeKernel", kernel_appended, beforehand<kernel_coming<1>>},
    {"CommandListAppendLaunchKernelIndirect", kernel_appended, beforehand<kernel_coming<1>>},
    {"CommandListAppendLaunchKernelWithArguments", kernel_appended, beforehand<kernel_coming<4>>},
    {"CommandListAppendLaunchKernelWithParameters", kernel_appended, beforehand<kernel_coming<2>>},
    {"CommandListImmediateAppendCommandListsExp", on_success<lists_appended>},
    {"CommandListImmediateAppendCommandListsWithParameters", on_success<lists_appended>},
    {"CommandQueueExecuteCommandLists", on_success<lists_executed>},
    {"CommandListAppendLaunchMultipleKernelsIndirect", on_success<device_chosen_kernels_appended>},
    {"CommandListUpdateMutableCommandKernelsExp", on_success<kernels_swapped>},
    {"CommandListAppendGraphExt", on_success<graph_appended>},
    {"CommandListBeginGraphCaptureExt", on_success<capture_begun>},
    {"CommandListBeginCaptureIntoGraphExt", on_success<capture_begun>},
    {"DriverGetExtensionFunctionAddress", on_success<extension_looked_up>},
};

} // namespace

bool register_callbacks(void* loader, zel_tracer_handle_t tracer) {
    translate_handle =
        loader_function<decltype(zelLoaderTranslateHandle)>(loader, "zelLoaderTranslateHandle");
    return std::ranges::all_of(callbacks, [&](const Callback& callback) {
        const std::string call = callback.call;
        const auto add = loader_function<ze_result_t(zel_tracer_handle_t, zel_tracer_reg_t, Handler*)>(
            loader, "zelTracer" + call + "RegisterCallback");
        if (add == nullptr) {
            // Unless nobody can make the call. An unseen wait only puts off the reading of times.
            return loader_function<void()>(loader, "ze" + call) == nullptr || call.ends_with("Synchronize");
        }
        return add(tracer, ZEL_REGISTER_EPILOGUE, callback.epilogue) == ZE_RESULT_SUCCESS &&
               add(tracer, ZEL_REGISTER_PROLOGUE, callback.prologue) == ZE_RESULT_SUCCESS;
    });
}

std::uint64_t calls_traced_on_this_thread() {
    return calls_traced;
}

} // namespace fuselab::bench::level_zero
