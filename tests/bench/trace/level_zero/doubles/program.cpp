// A Level Zero program that knows nothing of fuselab. Its argument names a scene to play. It exits with 77
// when the loader is too old for that scene.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <ze_api.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using List = ze_command_list_handle_t;
using Kernel = ze_kernel_handle_t;

// Newer than some headers.
using WithArguments = ze_result_t(List, Kernel, ze_group_count_t, ze_group_count_t, void**, void*, void*, int,
                                  void*);
using WithParameters = ze_result_t(List, Kernel, const ze_group_count_t*, void*, void*, int, void*);
using AppendLists = ze_result_t(List, std::uint32_t, List*, void*, int, void*);
using AppendGraph = ze_result_t(List, void*, void*, void*, int, void*);

void* const loader = dlopen("libze_loader.so.1", RTLD_LAZY);
constexpr ze_group_count_t groups{1, 1, 1};

ze_driver_handle_t driver = nullptr;
ze_context_handle_t context = nullptr;
ze_module_handle_t module = nullptr;
std::vector<ze_device_handle_t> devices;

void check(ze_result_t result) {
    if (result != ZE_RESULT_SUCCESS) {
        std::fprintf(stderr, "a Level Zero call failed with %#x\n", result);
        std::exit(1);
    }
}

template <class Function>
Function* find(const char* name) {
    void* function = dlsym(loader, name);
    if (function == nullptr) {
        std::exit(77);
    }
    return reinterpret_cast<Function*>(function);
}

#define CALL(name, ...) check(find<decltype(name)>(#name)(__VA_ARGS__))

template <class Function>
Function* extension(const char* name) {
    void* function = nullptr;
    CALL(zeDriverGetExtensionFunctionAddress, driver, name, &function);
    return reinterpret_cast<Function*>(function);
}

/// As the loader's documentation asks of those who call extension functions.
template <class Handle>
Handle for_driver(int type, Handle handle) {
    check(find<ze_result_t(int, Handle, Handle*)>("zelLoaderTranslateHandle")(type, handle, &handle));
    return handle;
}

List for_driver(List list) {
    return for_driver(4, list);
}

Kernel kernel(const char* name) {
    const ze_kernel_desc_t description{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    Kernel made = nullptr;
    CALL(zeKernelCreate, module, &description, &made);
    return made;
}

List immediate_list(std::size_t device = 0) {
    const ze_command_queue_desc_t description{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    List list = nullptr;
    CALL(zeCommandListCreateImmediate, context, devices.at(device), &description, &list);
    return list;
}

void launch(List list, Kernel launched, int times = 1) {
    for (int i = 0; i < times; ++i) {
        CALL(zeCommandListAppendLaunchKernel, list, launched, &groups, nullptr, 0, nullptr);
    }
}

List recorded_list(const char* name, int launches) {
    const ze_command_list_desc_t description{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    List list = nullptr;
    CALL(zeCommandListCreate, context, devices.front(), &description, &list);
    launch(list, kernel(name), launches);
    return list;
}

void execute(std::vector<List> lists) {
    const ze_command_queue_desc_t description{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ze_command_queue_handle_t queue = nullptr;
    CALL(zeCommandQueueCreate, context, devices.front(), &description, &queue);
    CALL(zeCommandQueueExecuteCommandLists, queue, lists.size(), lists.data(), nullptr);
}

void old_calls() {
    List list = immediate_list();
    launch(list, kernel("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5NamedEE"), 2);
    launch(list, kernel("_ZTS5Named"));
    CALL(zeCommandListAppendLaunchCooperativeKernel, list, kernel("cooperative"), &groups, nullptr, 0,
         nullptr);
    CALL(zeCommandListAppendLaunchKernelIndirect, list, kernel("indirect"), &groups, nullptr, 0, nullptr);
    kernel("never_launched");
    find<decltype(zeCommandListAppendLaunchKernel)>("zeCommandListAppendLaunchKernel")(
        list, kernel("refused"), nullptr, nullptr, 0, nullptr);
}

void new_calls() {
    List list = immediate_list();
    check(find<WithArguments>("zeCommandListAppendLaunchKernelWithArguments")(
        list, kernel("arguments"), groups, groups, nullptr, nullptr, nullptr, 0, nullptr));
    check(find<WithParameters>("zeCommandListAppendLaunchKernelWithParameters")(
        list, kernel("parameters"), &groups, nullptr, nullptr, 0, nullptr));
    std::array lists = {recorded_list("replayed", 2), recorded_list("replayed", 3)};
    check(find<AppendLists>("zeCommandListImmediateAppendCommandListsExp")(list, 2, lists.data(), nullptr, 0,
                                                                           nullptr));
}

void replays() {
    List first = recorded_list("first", 2);
    List second = recorded_list("second", 1);
    recorded_list("never_executed", 4);
    execute({first});
    execute({first, second, first});
    CALL(zeCommandListReset, first);
    launch(first, kernel("after_reset"));
    execute({first});
}

void reused_handles() {
    for (const char* name : {"early", "late"}) {
        Kernel short_lived = kernel(name);
        List list = immediate_list();
        launch(list, short_lived);
        CALL(zeKernelDestroy, short_lived);
        CALL(zeCommandListDestroy, list);
        list = recorded_list("recorded", 1);
        execute({list});
        CALL(zeCommandListDestroy, list);
    }
}

void extensions() {
    List list = for_driver(immediate_list());
    List recorded = for_driver(recorded_list("replayed", 3));
    for (int i = 0; i < 2; ++i) {
        check(extension<AppendLists>("zeCommandListImmediateAppendCommandListsExp")(list, 1, &recorded,
                                                                                    nullptr, 0, nullptr));
    }
    check(extension<WithArguments>("zeCommandListAppendLaunchKernelWithArguments")(
        list, for_driver(11, kernel("direct")), groups, groups, nullptr, nullptr, nullptr, 0, nullptr));
    extension<AppendGraph>("zeCommandListAppendGraphExp"); // and is never called
}

void threads() {
    std::vector<std::pair<List, Kernel>> work(6);
    for (std::size_t i = 0; i < work.size(); ++i) {
        work[i] = {immediate_list(i % devices.size()), kernel(i % 2 == 0 ? "even" : "odd")};
    }
    std::vector<std::jthread> running;
    running.reserve(work.size());
    for (const auto& [list, launched] : work) {
        running.emplace_back(launch, list, launched, 2000);
    }
}

void forks() {
    launch(immediate_list(), kernel("parent"), 2);
    for (const int launches : {0, 3}) {
        if (fork() == 0) {
            launch(immediate_list(), kernel("child"), launches);
            std::exit(0);
        }
        wait(nullptr);
    }
    launch(immediate_list(), kernel("parent"));
}

void graph() {
    launch(immediate_list(), kernel("seen"));
    check(extension<AppendGraph>("zeCommandListAppendGraphExp")(for_driver(immediate_list()), nullptr,
                                                                nullptr, nullptr, 0, nullptr));
}

void device_chosen() {
    Kernel chosen = kernel("chosen");
    const std::uint32_t count = 1;
    CALL(zeCommandListAppendLaunchMultipleKernelsIndirect, immediate_list(), 1, &chosen, &count, &groups,
         nullptr, 0, nullptr);
}

void unknown_extension() {
    extension<void()>("zexCommandListAppendLaunchOfTheFuture");
}

void killed() {
    launch(immediate_list(), kernel("seen"));
    std::raise(SIGKILL);
}

/// Speaks the worker protocol: a prompt is one launch, and each decoded token replays a list of three.
void worker() {
    List list = immediate_list();
    List token = recorded_list("decode", 3);
    launch(list, kernel("upload"));
    for (std::string request; std::getline(std::cin, request);) {
        const auto number = [&](const std::string& key) {
            return std::stoi(request.substr(request.find('"' + key + "\":") + key.size() + 3));
        };
        if (request.find(R"("load")") != std::string::npos) {
            std::puts(R"({"ok":true,"devices":"SYCL0"})");
        } else if (request.find(R"("time")") != std::string::npos) {
            launch(list, kernel("prefill"), static_cast<int>(number("prompt") > 0));
            execute(std::vector(number("generate"), token));
            CALL(zeCommandListDestroy, immediate_list()); // for a wait, which old loaders lack
            std::puts(R"({"seconds":1})");
        } else {
            std::puts(R"({"error":"unsupported"})");
        }
        std::fflush(stdout);
    }
}

/// A norm of 3 groups whose event must still be signalled, a copy on the device, and one to the host. It
/// prints the addresses of its input, its output and the copy.
void arguments() {
    const ze_device_mem_alloc_desc_t description{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    std::array<void*, 3> memory{};
    for (void*& one : memory) {
        CALL(zeMemAllocDevice, context, &description, 256, 0, devices.front(), &one);
        std::cout << reinterpret_cast<std::uintptr_t>(one) << ' ';
    }
    const ze_event_pool_desc_t pool_description{.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .count = 1};
    const ze_event_desc_t event_description{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_event_pool_handle_t pool = nullptr;
    ze_event_handle_t done = nullptr;
    CALL(zeEventPoolCreate, context, &pool_description, 0, nullptr, &pool);
    CALL(zeEventCreate, pool, &event_description, &done);

    List list = immediate_list();
    Kernel norm = kernel("norm");
    const std::array<std::uint64_t, 3> captures{64, reinterpret_cast<std::uintptr_t>(memory[1]),
                                                0xff00'0000'0000'1000};
    for (void* const& input : {memory[2], memory[0]}) { // the later value counts
        CALL(zeKernelSetArgumentValue, norm, 0, sizeof input, static_cast<const void*>(&input));
    }
    CALL(zeKernelSetArgumentValue, norm, 1, sizeof captures, &captures);
    CALL(zeKernelSetArgumentValue, norm, 2, 1024, nullptr);
    const ze_group_count_t three{3, 1, 1};
    CALL(zeCommandListAppendLaunchKernel, list, norm, &three, done, 0, nullptr);
    CALL(zeCommandListAppendMemoryCopy, list, memory[2], memory[1], 256, nullptr, 0, nullptr);
    std::array<char, 256> on_host{};
    CALL(zeCommandListAppendMemoryCopy, list, on_host.data(), memory[2], 256, nullptr, 0, nullptr);
    CALL(zeEventHostSynchronize, done, 0);
    ze_kernel_timestamp_result_t stamps{};
    CALL(zeEventQueryKernelTimestamp, done, &stamps);
    check(stamps.global.kernelEnd != stamps.global.kernelStart ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY);
}

void open_driver() {
    CALL(zeInit, ZE_INIT_FLAG_GPU_ONLY);
    std::uint32_t count = 1;
    CALL(zeDriverGet, &count, &driver);
    devices.resize(count = 8);
    CALL(zeDeviceGet, driver, &count, devices.data());
    devices.resize(count);
    const ze_context_desc_t context_description{.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    CALL(zeContextCreate, driver, &context_description, &context);
    const ze_module_desc_t module_description{.stype = ZE_STRUCTURE_TYPE_MODULE_DESC};
    CALL(zeModuleCreate, context, devices.front(), &module_description, &module, nullptr);
}

} // namespace

int main(int /*argc*/, char** argv) {
    const std::map<std::string, void (*)()> scenes = {{"old_calls", old_calls},
                                                      {"new_calls", new_calls},
                                                      {"replays", replays},
                                                      {"reused_handles", reused_handles},
                                                      {"extensions", extensions},
                                                      {"threads", threads},
                                                      {"forks", forks},
                                                      {"graph", graph},
                                                      {"device_chosen", device_chosen},
                                                      {"unknown_extension", unknown_extension},
                                                      {"killed", killed},
                                                      {"arguments", arguments},
                                                      {"worker", worker}};
    open_driver();
    scenes.at(argv[1])();
}
