// Prints the PCI address and the execution units of each Level Zero device, in the driver's order. It is a
// program of its own because the driver reads ZE_AFFINITY_MASK and its like once a process.
#include "bench/measure/devices/sysman/loader.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

int main() try {
    using namespace fuselab::bench::sysman;
    for (ze_device_handle_t device : compute_devices()) {
        const auto pci = ask(FUSELAB_LEVEL_ZERO(zeDevicePciGetPropertiesExt), device,
                             {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES});
        const auto size = ask(FUSELAB_LEVEL_ZERO(zeDeviceGetProperties), device,
                              {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, .type = ZE_DEVICE_TYPE_GPU});
        if (!pci || !size) {
            throw fuselab::Error(fuselab::ErrorKind::system,
                                 "the driver does not tell a device's PCI address");
        }
        const auto& at = pci->address;
        fmt::print("{} {}\n", pci_text(at.domain, at.bus, at.device, at.function),
                   size->numSlices * size->numSubslicesPerSlice * size->numEUsPerSubslice);
    }
} catch (const fuselab::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
