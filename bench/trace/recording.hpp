// Records one step of a llama.cpp arm for `explain`: its graph, its launches with their arguments, replays of
// the sites that did not fuse, and how long the step takes when nothing watches it.
#pragma once

#include "bench/analysis/sites.hpp"
#include "bench/arms/drivers/session.hpp"

namespace fuselab::bench {

struct StepQuestion {
    Load load;      // its context may be 0, for just enough
    int prompt = 0; // 0 for a decoded token
    std::vector<analysis::Pattern> patterns;
    bool wants_gains = true; // they take one more start, to time the step
};

/// Throws when the arm cannot load the model or show its graph. A replay that fails only leaves its cause
/// unconfirmed.
analysis::Step record_step(const Arm& arm, const StepQuestion& question, const StartSession& start,
                           const std::function<void(const std::string& activity)>& tell);

} // namespace fuselab::bench
