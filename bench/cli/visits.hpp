// When `watch` visits the pull requests, and what it says of each visit.
#pragma once

#include "bench/automation/github/watcher.hpp"
#include "bench/cli/subcommand.hpp"

#include <functional>
#include <vector>

namespace fuselab::bench {

/// Prints what came of each, and gives the exit status.
int visit_once(github::Watcher& watcher, const std::vector<github::Pull>& pulls,
               const Invocation& invocation);

using ListPulls = std::function<std::vector<github::Pull>()>;

/// A pull request costs requests only until a visit finds nothing to do, and again when it changes. A visit
/// that fails is made again after twice as many polls each time.
[[noreturn]] void keep_watching(github::Watcher& watcher, const ListPulls& list_pulls,
                                double interval_seconds);

} // namespace fuselab::bench
