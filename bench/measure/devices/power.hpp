// The power that cards draw for some untimed work, by their energy counters.
#pragma once

#include "bench/core/device.hpp"

#include <functional>
#include <optional>
#include <span>

namespace fuselab::bench {

struct EnergySample {
    double seconds = 0;
    double joules = 0;
};

/// A counter moves in steps, ten a second on an H100, so only the stretch from its first step to its last
/// counts. Empty with fewer than two steps, or when the counter was reset.
std::optional<double> mean_watts(std::span<const EnergySample> samples);

/// Polls the cards from another thread while `work` runs, which must not read them. Their sum; empty unless
/// there are cards, and all of them tell.
std::optional<double> watts_during(const Devices& cards, const std::function<void()>& work);

} // namespace fuselab::bench
