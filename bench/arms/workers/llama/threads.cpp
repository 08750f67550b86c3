#include "bench/arms/workers/llama/threads.hpp"

#include "engine/base/error.hpp"

#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

namespace fuselab::bench::llama {
namespace {

int physical_cores() {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) {
            std::string siblings = std::to_string(cpu);
            std::ifstream("/sys/devices/system/cpu/cpu" + siblings + "/topology/thread_siblings_list") >>
                siblings;
            cores.insert(siblings);
        }
    }
    return std::max(1, static_cast<int>(cores.size()));
}

/// Null when the build lacks it. The CPU back end may be a module, so it is never linked.
template <class Function>
Function* cpu_function(const char* name) {
    ggml_backend_reg_t backend =
        ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    void* address = ggml_backend_reg_get_proc_address(backend, name);
    return reinterpret_cast<Function*>(address != nullptr ? address : dlsym(RTLD_DEFAULT, name));
}

/// From whichever OpenMP runtime the build has loaded; null when it uses none.
template <class Function>
Function* openmp_function(const char* name) {
    for (const char* runtime : {"libgomp.so.1", "libomp.so", "libomp.so.5", "libiomp5.so"}) {
        if (void* library = dlopen(runtime, RTLD_LAZY | RTLD_NOLOAD)) {
            return reinterpret_cast<Function*>(dlsym(library, name));
        }
    }
    return nullptr;
}

} // namespace

Threads::Threads(int count)
    : count_(count > 0 ? count : physical_cores()),
      pool_(nullptr, cpu_function<void(ggml_threadpool*)>("ggml_threadpool_free")) {
    ggml_threadpool_params parameters = ggml_threadpool_params_default(count_);
    parameters.poll = 50; // as llama-bench
    if (const auto create = cpu_function<ggml_threadpool*(ggml_threadpool_params*)>("ggml_threadpool_new")) {
        pool_.reset(create(&parameters));
    }
    if (!pool_) {
        throw Error(ErrorKind::system, "llama.cpp could not start " + std::to_string(count_) + " threads");
    }
}

void Threads::wake() const {
    static const auto resume = cpu_function<void(ggml_threadpool*)>("ggml_threadpool_resume");
    static const auto run_parallel =
        openmp_function<void(void (*)(void*), void*, unsigned, unsigned)>("GOMP_parallel");
    if (resume != nullptr) {
        resume(pool());
    }
    if (run_parallel != nullptr) {
        run_parallel([](void*) {}, nullptr, count_, 0);
    }
}

void Threads::rest() const {
    constexpr int omp_pause_soft = 1;
    static const auto pause = cpu_function<void(ggml_threadpool*)>("ggml_threadpool_pause");
    static const auto pause_openmp = openmp_function<int(int)>("omp_pause_resource_all");
    if (pause != nullptr) {
        pause(pool());
    }
    if (pause_openmp != nullptr) {
        pause_openmp(omp_pause_soft);
    }
}

} // namespace fuselab::bench::llama
