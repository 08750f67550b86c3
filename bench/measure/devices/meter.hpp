// Records the conditions of a block from two readings, one in its warm-up and one after its last slice.
// Nothing polls in between, so no query ever runs beside timed work; the cards' counters cover that stretch.
#pragma once

#include "bench/core/device.hpp"

#include <chrono>
#include <set>
#include <vector>

namespace fuselab::bench {

class Meter {
public:
    Meter() = default;
    /// To be made before the arms start: whatever is on a card then is foreign.
    explicit Meter(const Devices& devices);

    void start();
    /// One for each device. A meter may be started again, for the next cell.
    std::vector<Conditions> stop();

private:
    struct Channel {
        std::shared_ptr<Device> device;
        std::optional<std::set<int>> bystanders;
        Reading first;
        std::chrono::steady_clock::time_point started;
    };

    std::vector<Channel> channels_;
};

/// One block's conditions from two stretches of one meter, when its arms were timed one after the other.
std::vector<Conditions> joined(const std::vector<Conditions>& earlier, std::vector<Conditions> later);

} // namespace fuselab::bench
