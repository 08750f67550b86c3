// The wait before a block for a card that is busy or too hot. It is the only use that readings have in the
// procedure: a block that has begun always counts.
#pragma once

#include "bench/core/device.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>

namespace fuselab::bench {

/// A desktop that only redraws its clock and its cursor stays well below this.
inline constexpr double busy_threshold_percent = 25;

/// Why a block should not start now: "is 97% busy with python (4242)". Unless `is_rested`, the lab's own last
/// block may still show in the card's utilisation, which then counts only with a foreign process to blame.
std::optional<std::string> objection_to(Device& device, bool is_rested);

class Gate {
public:
    using Say = std::function<void(const std::string& message)>;
    using Pause = std::function<void(double seconds)>;

    Gate(double limit_seconds, Say say, Pause pause);

    /// Returns when the device is free, or at the limit with a warning. A device that has used up the limit
    /// is not waited for again until it has been seen free, so that one hog cannot stall a whole night's
    /// sweep.
    std::optional<std::string> wait_for(Device& device);

private:
    enum class State { untouched, used, given_up };

    double limit_seconds_;
    Say say_;
    Pause pause_;
    std::map<std::string, State> states_;
};

} // namespace fuselab::bench
