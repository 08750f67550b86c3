// Halves a line of commits whose first is good and whose last is bad, stepping over those that cannot tell.
#pragma once

#include "bench/automation/bisect/symptom.hpp"

#include <functional>

namespace fuselab::bench::bisect {

/// Places in the line. Every commit between them was skipped, so it may be the first bad one too.
struct Boundary {
    std::size_t last_good = 0;
    std::size_t first_bad = 0;
};

/// Tries no commit twice, and neither end. `count` is at least 2.
Boundary search(std::size_t count, const std::function<Mark(std::size_t place)>& try_commit);

} // namespace fuselab::bench::bisect
