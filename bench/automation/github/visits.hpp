// When `watch` visits the pull requests, and what it says of each visit.
#pragma once

#include "bench/automation/github/watcher.hpp"
#include "bench/report/json_values.hpp"

#include <functional>
#include <vector>

namespace fuselab::bench {

struct Visits {
    Answer answer; // what came of each
    bool has_failed = false;
};

Visits visit_once(github::Watcher& watcher, const std::vector<github::Pull>& pulls);

using ListPulls = std::function<std::vector<github::Pull>()>;

/// A visit that fails is made again after twice as many polls each time, up to 32, or when the pull request
/// changes.
[[noreturn]] void keep_watching(github::Watcher& watcher, const ListPulls& list_pulls,
                                double interval_seconds);

} // namespace fuselab::bench
