#include "bench/measure/devices/placement.hpp"

#include "bench/core/device.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

Placement placement_on(const Devices& devices) {
    Placement placement{devices};
    for (const auto& device : devices) {
        placement.keys.insert(device->identity().uuid);
    }
    return placement;
}

/// The card of that product name, unless there are several.
Devices only_card_called(const std::string& gpu, const std::vector<Vendor>& vendors) {
    Devices found;
    for (const Vendor& vendor : vendors) {
        std::ranges::copy_if(vendor.devices, std::back_inserter(found),
                             [&](const auto& device) { return device->identity().name == gpu; });
    }
    return found.size() == 1 ? found : Devices{};
}

} // namespace

void Placement::add(const Placement& other) {
    for (const auto& device : other.devices) {
        if (std::ranges::find(devices, device) == devices.end()) {
            devices.push_back(device);
        }
    }
    keys.insert(other.keys.begin(), other.keys.end());
    problem = problem.empty() ? other.problem : problem;
}

bool Placement::overlaps(const Placement& other) const {
    if (keys.empty() || other.keys.empty()) {
        return true; // work on the processor disturbs every other
    }
    return std::ranges::any_of(keys, [&](const std::string& key) { return other.keys.contains(key); });
}

Placement DeviceMap::locate(const DeviceChoice& choice) {
    Placement placement;
    if (choice.names.empty() || choice.names == "auto") {
        for (const Vendor& vendor : vendors_) {
            placement.add(visible(vendor, choice.environment));
        }
        return placement;
    }
    for (const std::string_view name : items_of(choice.names, '/')) {
        if (!names_cpu(name)) {
            placement.add(locate_one(parse_device_name(name), choice));
        }
    }
    return placement;
}

Placement DeviceMap::locate_one(const DeviceName& name, const DeviceChoice& choice) {
    const std::size_t number = choice.logical ? 0 : name.number;
    const Placement unidentified{.keys = {name.back_end + std::to_string(number)}};

    const auto vendor = std::ranges::find(vendors_, name.back_end, &Vendor::back_end);
    if (vendor == vendors_.end()) {
        Placement placement = placement_on(only_card_called(choice.gpu, vendors_));
        placement.add(unidentified); // a run that has not loaded its model yet knows only the name
        return placement;
    }
    const Placement& all = visible(*vendor, choice.environment);
    if (number < all.devices.size()) {
        return placement_on({all.devices[number]});
    }
    return all.problem.empty() ? unidentified : all;
}

const Placement& DeviceMap::visible(const Vendor& vendor, const EnvironmentChanges& environment) {
    const std::pair key{vendor.name, environment};
    if (!visible_.contains(key)) {
        try {
            visible_[key] = vendor.devices.empty() ? Placement{} : placement_on(vendor.visible(environment));
        } catch (const Error& error) {
            // Any of its cards may be meant: all are locked, and none is read.
            visible_[key] = {.keys = placement_on(vendor.devices).keys, .problem = error.what()};
        }
    }
    return visible_[key];
}

} // namespace fuselab::bench
