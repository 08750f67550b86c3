// Follows up a census that shows less than was hoped for: it looks for the change at other sizes, and for the
// cause of a fusion that did not fire. What it finds becomes the run's warnings.
#pragma once

#include "bench/measure/schedule/group.hpp"
#include "bench/trace/options.hpp"

namespace fuselab::bench {

/// For a group that has just been counted. A run of several patches is left alone, since each costs two
/// starts.
void follow_up_census(Run& run, const Group& group, const CensusOptions& options, const Rig& rig);

} // namespace fuselab::bench
