#include "bench/trace/counters.hpp"

#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"
#include "bench/trace/rocprof_collector.hpp"
#include "engine/base/level_zero_loader.hpp"

#include <dlfcn.h>

namespace fuselab::bench {
namespace {

/// The injected library is asked, since it is the one that will look for CUPTI.
std::string cupti_problem() {
    const auto file = find_support_file("lib/fuselab/libfuselab_cupti.so");
    if (!file) {
        return "fuselab was built without CUDA; install the CUDA toolkit and build it again";
    }
    void* library = dlopen(file->c_str(), RTLD_LAZY);
    void* ask = library == nullptr ? nullptr : dlsym(library, "fuselab_cupti_problem");
    return ask == nullptr ? dlerror() : reinterpret_cast<const char* (*)()>(ask)();
}

std::string level_zero_problem() {
    if (!find_support_file("lib/fuselab/libfuselab_level_zero.so")) {
        return "fuselab was built without the Level Zero headers; install libze-dev and build it again";
    }
    if (void* loader = open_level_zero_loader()) {
        return why_unfit_for_sycl(loader);
    }
    const std::string cause = dlerror();
    return cause + (environment_value("ZEL_LIBRARY_PATH").value_or("").empty()
                        ? "; install libze1"
                        : "; correct ZEL_LIBRARY_PATH, or unset it");
}

} // namespace

std::vector<CounterStatus> counter_statuses() {
    return {
        {"CUPTI", "CUDA", cupti_problem()},
        {"Level Zero tracing", "SYCL", level_zero_problem()},
        {"rocprofv3", "ROCm",
         find_rocprofv3() ? "" : "rocprofv3 was not found; install ROCm's rocprofiler-sdk, or set ROCM_PATH"},
        {"llama.cpp's log of ops", "Vulkan", ""},
        {"the engine's own counts", "any", ""}};
}

} // namespace fuselab::bench
