// What remains to be done for a cell. A sweep asks only this, so a resumed run and a new one take the same
// path.
#pragma once

#include "bench/measure/schedule/group.hpp"

#include <vector>

namespace fuselab::bench {

bool wants_census(const Cell& cell);
bool wants_block(const Cell& cell);

/// With only those of their cells that have something left.
std::vector<Group> groups_with_work(const Run& run, const TimingOptions& timing, const Rig& rig);

} // namespace fuselab::bench
