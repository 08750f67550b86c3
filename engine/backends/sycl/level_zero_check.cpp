#include "engine/backends/sycl/level_zero_check.hpp"

#include "engine/base/level_zero_loader.hpp"
#include "engine/base/strings.hpp"

#include <cstdint>

namespace fuselab::engine::oneapi {
namespace {

/// A selector that only discards starts from every back end.
bool selector_admits_level_zero() {
    const char* typed = std::getenv("ONEAPI_DEVICE_SELECTOR");
    const std::string selector = upper_case(typed != nullptr ? typed : "");
    bool names_it = false;
    bool names_another = false;
    for (const std::string_view term : items_of(selector, ';')) {
        if (term == "!LEVEL_ZERO:*") {
            return false;
        }
        if (!term.empty() && !term.starts_with('!')) {
            const bool matches = term.starts_with('*') || term.find("LEVEL_ZERO") != std::string_view::npos;
            (matches ? names_it : names_another) = true;
        }
    }
    return names_it || !names_another;
}

bool has_gpu_driver(void* loader) {
    constexpr std::uint32_t gpus_only = 1; // ZE_INIT_FLAG_GPU_ONLY: the engine builds without those headers
    const auto initialise = reinterpret_cast<int (*)(std::uint32_t)>(dlsym(loader, "zeInit"));
    return initialise != nullptr && initialise(gpus_only) == 0;
}

} // namespace

std::string level_zero_obstacle() {
    void* loader = selector_admits_level_zero() ? open_level_zero_loader() : nullptr;
    const std::string problem = loader != nullptr ? why_unfit_for_sycl(loader) : "";
    return !problem.empty() && has_gpu_driver(loader) ? problem + ", or set ONEAPI_DEVICE_SELECTOR=opencl:gpu"
                                                      : "";
}

} // namespace fuselab::engine::oneapi
