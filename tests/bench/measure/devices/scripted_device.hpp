// A card that says what a test tells it to, and counts how often it is read.
#pragma once

#include "bench/core/device.hpp"

namespace fuselab::bench {

struct ScriptedDevice : Device {
    [[nodiscard]] const DeviceIdentity& identity() const override { return who; }
    Reading read() override {
        ++readings;
        return reading;
    }
    std::optional<std::vector<DeviceProcess>> processes() override { return listed; }

    DeviceIdentity who{"GPU-1", "Card", "1.0"};
    Reading reading;
    std::vector<DeviceProcess> listed;
    int readings = 0;
};

} // namespace fuselab::bench
