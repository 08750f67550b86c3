// Intel's GPUs: read through Sysman, and numbered as SYCL programs number them.
#include "bench/measure/devices/intel.hpp"

#include "bench/measure/devices/sysman/cards.hpp"
#include "bench/measure/devices/vendor.hpp"
#include "bench/system/command.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace fuselab::bench {
namespace {

/// A term is BACKEND:DEVICE[,DEVICE...].
bool term_matches(std::string_view term, std::size_t index) {
    const std::vector<std::string_view> parts = split(term, ":");
    const bool is_ours = parts.front() == "level_zero" || parts.front() == "*";
    if (parts.size() != 2 || (is_ours && contains(parts[1], "."))) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("'{}' in ONEAPI_DEVICE_SELECTOR does not name whole cards", term));
    }
    return is_ours && std::ranges::any_of(split(parts[1], ","), [&](std::string_view device) {
               return device == "*" || device == "gpu" || device == std::to_string(index);
           });
}

struct ComputeDevice {
    std::string pci_address;
    int execution_units = 0;
    std::size_t index = 0; // in the driver's list
};

/// The driver obeys ZE_AFFINITY_MASK, puts discrete cards first, and may show each tile as a device.
std::vector<ComputeDevice> in_driver_order(const EnvironmentChanges& environment) {
    std::vector<ComputeDevice> devices;
    std::istringstream lines(ask_for_order("fuselab-level-zero-order", "Level Zero", environment));
    for (ComputeDevice device; lines >> device.pci_address >> device.execution_units;) {
        device.index = devices.size();
        devices.push_back(device);
    }
    return devices;
}

Devices in_sycl_order(const Devices& cards, const EnvironmentChanges& environment) {
    const std::string selector = environment_value("ONEAPI_DEVICE_SELECTOR", environment).value_or("");
    std::vector<ComputeDevice> selected;
    for (const ComputeDevice& device : in_driver_order(environment)) {
        if (oneapi_selects(selector, device.index)) {
            selected.push_back(device);
        }
    }
    if (!selected.empty()) { // llama.cpp and the engine keep the first, and go on from large to small
        std::ranges::sort(selected.begin() + 1, selected.end(), {}, [](const ComputeDevice& device) {
            return std::pair(-device.execution_units, device.index);
        });
    }
    Devices visible;
    for (const ComputeDevice& device : selected) {
        const auto card = std::ranges::find(cards, device.pci_address,
                                            [](const auto& known) { return known->identity().pci_address; });
        if (card == cards.end()) {
            throw Error(ErrorKind::system, "Level Zero lists a device at " + device.pci_address +
                                               ", which Sysman does not know");
        }
        visible.push_back(*card);
    }
    return visible;
}

} // namespace

bool oneapi_selects(std::string_view selector, std::size_t index) {
    const std::string text = lower_case(selector);
    bool has_accepting_term = false;
    bool accepted = false;
    bool discarded = false;
    for (const std::string_view term : split(text, ";")) {
        if (term.starts_with('!')) {
            discarded |= term_matches(term.substr(1), index);
        } else if (!term.empty()) {
            has_accepting_term = true;
            accepted |= term_matches(term, index);
        }
    }
    return (accepted || !has_accepting_term) && !discarded;
}

Vendor find_intel() {
    Vendor vendor{.name = "Intel", .source = "Sysman", .back_end = "SYCL", .pci_id = "0x8086"};
#ifdef FUSELAB_HAS_SYSMAN
    try {
        vendor.devices = sysman::list_cards();
    } catch (const Error& error) {
        vendor.problem = error.what();
    }
#else
    vendor.problem =
        "fuselab was built without the Level Zero headers; install them (libze-dev) and build it again";
#endif
    vendor.visible = std::bind_front(in_sycl_order, vendor.devices);
    return vendor;
}

} // namespace fuselab::bench
