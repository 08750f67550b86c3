#include "bench/measure/devices/meter.hpp"

#include "bench/measure/devices/process_table.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

std::optional<std::set<Throttle>> throttles_between(const Reading& first, const Reading& last) {
    if (!last.throttles && last.throttled_seconds.empty()) {
        return std::nullopt;
    }
    std::set<Throttle> throttles = last.throttles.value_or(std::set<Throttle>{});
    for (const auto& [throttle, seconds] : last.throttled_seconds) {
        if (first.throttled_seconds.contains(throttle) && seconds > first.throttled_seconds.at(throttle)) {
            throttles.insert(throttle);
        }
    }
    return throttles;
}

/// A counter that has not moved has not been updated yet, and one that went back was reset.
std::optional<double> joules_between(const Reading& first, const Reading& last) {
    if (!first.energy_joules || !(last.energy_joules > first.energy_joules)) {
        return std::nullopt;
    }
    return *last.energy_joules - *first.energy_joules;
}

/// In a container the driver may number processes as the host does, and the arms then look foreign too. So
/// newcomers are believed only when an arm is recognised beside them.
std::vector<std::string> foreign_processes(std::set<int> pids, Device& device) {
    const auto now = device.processes().value_or(std::vector<DeviceProcess>{});
    if (std::ranges::any_of(now, is_own_process, &DeviceProcess::pid)) {
        for (const DeviceProcess& process : now) {
            pids.insert(process.pid);
        }
    }
    std::vector<std::string> names;
    for (const int pid : pids) {
        if (!is_own_process(pid)) {
            names.push_back(describe_process(pid));
        }
    }
    return names;
}

} // namespace

Meter::Meter(const Devices& devices) {
    for (const auto& device : devices) {
        Channel& channel = channels_.emplace_back(Channel{device});
        if (const auto processes = device->processes()) {
            channel.bystanders.emplace();
            for (const DeviceProcess& process : *processes) {
                channel.bystanders->insert(process.pid);
            }
        }
    }
}

void Meter::start() {
    for (Channel& channel : channels_) {
        channel.started = std::chrono::steady_clock::now();
        channel.first = channel.device->read();
    }
}

std::vector<Conditions> Meter::stop() {
    std::vector<Conditions> all;
    for (const Channel& channel : channels_) {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - channel.started;
        const Reading last = channel.device->read();
        const DeviceIdentity& identity = channel.device->identity();
        all.push_back({.uuid = identity.uuid,
                       .gpu = identity.name,
                       .driver = identity.driver,
                       .clock_mhz = last.clock_mhz,
                       .memory_clock_mhz = last.memory_clock_mhz,
                       .temperature_celsius = last.temperature_celsius,
                       .power_watts = last.power_watts,
                       .joules = joules_between(channel.first, last),
                       .seconds = elapsed.count(),
                       .throttles = throttles_between(channel.first, last)});
    }
    // After every card's reading, since lists are slow to get and clocks fall meanwhile.
    for (std::size_t index = 0; const Channel& channel : channels_) {
        if (channel.bystanders) {
            all[index].foreign_processes = foreign_processes(*channel.bystanders, *channel.device);
        }
        ++index;
    }
    return all;
}

std::vector<Conditions> joined(const std::vector<Conditions>& earlier, std::vector<Conditions> later) {
    for (std::size_t index = 0; const Conditions& before : earlier) {
        Conditions& both = later.at(index++);
        both.joules =
            both.joules && before.joules ? std::optional(*both.joules + *before.joules) : std::nullopt;
        both.seconds += before.seconds;
        both.temperature_celsius = std::max(both.temperature_celsius, before.temperature_celsius);
        if (both.throttles && before.throttles) {
            both.throttles->insert(before.throttles->begin(), before.throttles->end());
        }
    }
    return later;
}

} // namespace fuselab::bench
