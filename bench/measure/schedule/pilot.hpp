// A group's first start, which is never evidence. It finds what fails, what each arm really loads and runs
// on, what the work costs, and whether both arms fit in memory at once.
#pragma once

#include "bench/measure/schedule/group.hpp"

namespace fuselab::bench {

/// Fills in the group, the cells' `loaded`, `costs` and `failures`, and the arms' `files`.
void run_pilot(Run& run, Group& group, const TimingOptions& timing, const Rig& rig);

} // namespace fuselab::bench
