// What is known of one patch from all of its runs. A later run replaces what it measured again and nothing
// else, and a failed check stands until that very check passes.
#pragma once

#include "bench/core/run.hpp"
#include "bench/store/results.hpp"
#include "bench/store/store.hpp"

#include <span>
#include <vector>

namespace fuselab::bench {

/// One patch of a stored run, against one base.
struct PatchInRun {
    const Run* run = nullptr;
    Both<std::size_t> arms;

    [[nodiscard]] const Arm& arm(Side side) const { return run->arms.at(arms[side]); }
    bool operator==(const PatchInRun&) const = default;
};

/// Whether the two patches are the same code, started alike.
bool is_same_patch(const PatchInRun& one, const PatchInRun& other);

/// The runs that may hold the same patch, the newest first.
std::vector<std::int64_t> runs_that_may_hold(Store& store, const Arm& patch);

/// Every time that these runs hold the same patch, the oldest first.
std::vector<PatchInRun> appearances(const PatchInRun& patch, std::span<const Run* const> runs);

/// Whether one of `all` has since passed everything that made `faulty` wrong, broken or not fired.
bool is_made_good(const PatchInRun& faulty, std::span<const PatchInRun> all);

/// The findings that stand, as if one run had made them. `all` is the oldest first.
Run standing_findings(std::span<const PatchInRun> all);

/// Gives each result the verdict of its own patch and base, and a patch that fails a check no verdict on
/// speed.
void judge_each_patch(Store& store, std::span<Result> results);

} // namespace fuselab::bench
