#include "engine/backends/sycl/loader.hpp"

#include "engine/base/level_zero_loader.hpp"
#include "engine/base/strings.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <filesystem>
#include <string>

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

/// "cause; remedy", or empty. An old loader does no harm while it has no GPU driver, or while
/// ONEAPI_DEVICE_SELECTOR rules Level Zero out.
std::string level_zero_obstacle() {
    void* loader = selector_admits_level_zero() ? open_level_zero_loader() : nullptr;
    const std::string problem = loader != nullptr ? why_unfit_for_sycl(loader) : "";
    return !problem.empty() && has_gpu_driver(loader) ? problem + ", or set ONEAPI_DEVICE_SELECTOR=opencl:gpu"
                                                      : "";
}

constexpr const char* file_name = "libfuselab_sycl.so";

std::optional<std::filesystem::path> beside_program() {
    std::error_code ignored;
    const std::filesystem::path prefix =
        std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
    const std::filesystem::path path = prefix / "lib/fuselab" / file_name;
    return exists(path, ignored) ? std::optional(path) : std::nullopt;
}

LoadedModule load() {
    const std::optional<std::filesystem::path> path = beside_program();
    void* library = dlopen(path ? path->c_str() : file_name, RTLD_NOW); // never closed, as SYCL cannot unload
    if (library == nullptr && !path) {
        return {.problem = "fuselab was built without SYCL; configure it with icpx on PATH"};
    }
    const void* module = library != nullptr ? dlsym(library, module_symbol) : nullptr;
    if (module == nullptr) {
        return {.problem = std::string("the SYCL module does not load: ") + dlerror()};
    }
    if (std::string obstacle = level_zero_obstacle(); !obstacle.empty()) {
        return {.problem = std::move(obstacle)};
    }
    return {.module = static_cast<const Module*>(module)};
}

} // namespace

const LoadedModule& loaded_module() {
    static const LoadedModule loaded = load();
    return loaded;
}

} // namespace fuselab::engine::oneapi
