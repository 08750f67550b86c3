#include "bench/measure/devices/sysman/loader.hpp"

#include "engine/base/error.hpp"
#include "engine/base/level_zero_loader.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

namespace fuselab::bench::sysman {
namespace {

void* open_loader() {
    void* loader = open_level_zero_loader();
    if (loader == nullptr) {
        throw Error(ErrorKind::unsupported, std::string("the Level Zero loader does not open: ") + dlerror(),
                    "install it (libze1) with Intel's compute runtime");
    }
    return loader;
}

} // namespace

void* find_function(const char* name) {
    static void* const loader = open_loader();
    return dlsym(loader, name);
}

std::vector<ze_device_handle_t> compute_devices() {
    std::vector<ze_device_handle_t> devices;
    const auto initialise = FUSELAB_LEVEL_ZERO(zeInit);
    if (initialise == nullptr || initialise(ZE_INIT_FLAG_GPU_ONLY) != ZE_RESULT_SUCCESS) {
        return devices;
    }
    for (ze_driver_handle_t driver : handles<ze_driver_handle_t>(FUSELAB_LEVEL_ZERO(zeDriverGet))) {
        const auto own = handles<ze_device_handle_t>(FUSELAB_LEVEL_ZERO(zeDeviceGet), driver);
        devices.insert(devices.end(), own.begin(), own.end());
    }
    return devices;
}

std::string pci_text(std::uint32_t domain, std::uint32_t bus, std::uint32_t device, std::uint32_t function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

} // namespace fuselab::bench::sysman
