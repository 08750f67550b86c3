#include "bench/trace/cupti/cupti_library.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

namespace fuselab::bench::cupti {
namespace {

/// Of the major version that this was compiled for, since records change their layout between versions.
std::vector<std::string> candidates() {
    if (const char* chosen = std::getenv("FUSELAB_CUPTI")) {
        return {chosen};
    }
    const std::string name = "libcupti.so." + std::to_string(CUDA_VERSION / 1000);
    std::vector<std::string> paths{name};
    const std::vector<const char*> toolkits{std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"),
                                            FUSELAB_CUDA_ROOT, "/usr/local/cuda", "/opt/cuda"};
    for (const char* toolkit : toolkits) {
        for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/", "/lib/"}) {
            if (toolkit != nullptr) {
                paths.push_back(std::string(toolkit) + folder + name);
            }
        }
    }
    return paths;
}

Library bind(void* handle) {
    Library result;
    const auto find = [&]<class Function>(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(dlsym(handle, name));
        if (function == nullptr) {
            result.problem = std::string("libcupti lacks ") + name;
        }
    };
    find(result.register_callbacks, "cuptiActivityRegisterCallbacks");
    find(result.enable, "cuptiActivityEnable");
    find(result.next_record, "cuptiActivityGetNextRecord");
    find(result.dropped_records, "cuptiActivityGetNumDroppedRecords");
    find(result.flush_all, "cuptiActivityFlushAll");
    find(result.timestamp, "cuptiGetTimestamp");
    find(result.result_string, "cuptiGetResultString");
    find(result.subscribe, "cuptiSubscribe");
    find(result.enable_domain, "cuptiEnableDomain");
    find(result.initialize_nvtx, "InitializeInjectionNvtx2");
    return result;
}

Library open_library() {
    const std::vector<std::string> paths = candidates();
    for (const std::string& path : paths) {
        if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) {
            return bind(handle);
        }
    }
    return {.problem =
                paths.front() + " was not found; set CUDA_HOME to the toolkit, or FUSELAB_CUPTI to the file"};
}

} // namespace

const Library& library() {
    static const Library& opened = *new Library(open_library()); // still needed while statics are destroyed
    return opened;
}

} // namespace fuselab::bench::cupti
