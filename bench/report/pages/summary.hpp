// All that is known of one patch, to paste into its pull request: the worst finding first, no local path, and
// at the end a command that a maintainer can run.
#pragma once

#include "bench/report/json_values.hpp"
#include "bench/report/pages/standing.hpp"

namespace fuselab::bench {

struct Summary {
    Answer answer;
    Verdict verdict = Verdict::not_measured;
};

/// `all` are the appearances of the patch, the oldest first.
Summary summary_of(std::span<const PatchInRun> all);

/// From every run in the stores. `named` is a run's number in the first, a commit, a branch or an arm's text;
/// when empty, the last run's patch is meant.
Summary summary_in(std::span<Store> stores, const std::string& named);

} // namespace fuselab::bench
