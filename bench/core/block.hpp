// The unit of evidence: what one fresh start of both arms measured for one cell.
#pragma once

#include "bench/core/conditions.hpp"
#include "bench/core/side.hpp"

#include <vector>

namespace fuselab::bench {

/// The seconds that each arm took for the same piece of work.
using SlicePair = Both<double>;

struct Block {
    Side first = Side::base;            // who started and ran first
    std::vector<SlicePair> slices;      // in the order timed
    double work = 0;                    // what each arm did in all its slices, in tokens or runs
    std::vector<Conditions> conditions; // of each card that could be read

    bool operator==(const Block&) const = default;
};

} // namespace fuselab::bench
