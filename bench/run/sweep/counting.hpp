// The census of a group's cells, and the expectations judged on it.
#pragma once

#include "bench/measure/schedule/group.hpp"
#include "bench/trace/options.hpp"

namespace fuselab::bench {

/// Gives each working cell its census, or the reason why it has none.
void count_launches(Run& run, const Group& group, const CensusOptions& options, const Rig& rig);

/// Each expectation, for each patch.
std::vector<ExpectationResult> judge_expectations(const Run& run, const CensusOptions& options);

} // namespace fuselab::bench
