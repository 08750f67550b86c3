#include "bench/measure/devices/gate.hpp"

#include "bench/measure/devices/process_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace fuselab::bench {

std::optional<std::string> objection_to(Device& device, bool is_rested) {
    std::vector<DeviceProcess> foreign = device.processes().value_or(std::vector<DeviceProcess>{});
    std::erase_if(foreign, [](const DeviceProcess& process) { return is_own_process(process.pid); });
    const auto busiest = std::ranges::max_element(foreign, {}, &DeviceProcess::busy_percent);
    if (busiest != foreign.end() && busiest->busy_percent >= busy_threshold_percent) {
        return fmt::format("is {:.0f}% busy with {}", *busiest->busy_percent, describe_process(busiest->pid));
    }

    const Reading reading = device.read();
    const bool has_suspect =
        std::ranges::any_of(foreign, [](const DeviceProcess& process) { return !process.busy_percent; });
    if ((is_rested || has_suspect) && reading.busy_percent >= busy_threshold_percent) {
        return fmt::format("is {:.0f}% busy with {}", *reading.busy_percent,
                           foreign.size() == 1 ? describe_process(foreign.front().pid) : "other work");
    }
    if (reading.throttles && reading.throttles->contains(Throttle::thermal)) {
        return "is so hot that it slows its clock";
    }
    return std::nullopt;
}

Gate::Gate(double limit_seconds, Say say, Pause pause)
    : limit_seconds_(limit_seconds), say_(std::move(say)), pause_(std::move(pause)) {}

std::optional<std::string> Gate::wait_for(Device& device) {
    constexpr double step_seconds = 0.125;
    constexpr double fading_seconds = 1.5; // for work that has ended to leave the utilisation

    const DeviceIdentity& identity = device.identity();
    const State state = std::exchange(states_[identity.uuid], State::used);
    const double limit_seconds = state == State::given_up ? 0 : limit_seconds_;
    const std::string card = fmt::format("{} ({})", identity.name, identity.uuid);
    bool has_said = false;
    for (int step = 0;; ++step) {
        const double waited_seconds = step * step_seconds;
        const auto objection = objection_to(device, state == State::untouched);
        if (!objection) {
            return std::nullopt;
        }
        if (waited_seconds >= limit_seconds) {
            states_[identity.uuid] = State::given_up;
            if (state == State::given_up) {
                return std::nullopt;
            }
            return fmt::format("{} {}, and was timed so after a wait of {:g} s; --wait allows more", card,
                               *objection, limit_seconds);
        }
        if (waited_seconds >= fading_seconds && !std::exchange(has_said, true)) {
            say_(fmt::format("{} {}; waiting up to {:g} s", card, *objection, limit_seconds));
        }
        pause_(step_seconds);
    }
}

} // namespace fuselab::bench
