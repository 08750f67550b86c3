// A rule that takes cells out of a matrix: "split_mode=tensor,tensor_split=1".
#pragma once

#include "bench/core/cell.hpp"

#include <string>
#include <vector>

namespace fuselab::bench {

struct Clause {
    std::string key;     // "model", "test", or a setting's
    std::string pattern; // a glob
};

/// All of its clauses must hold.
using Exclusion = std::vector<Clause>;

/// Keys may be spelt as flags are. Those that the lab does not know stay as typed.
Exclusion parse_exclusion(const std::string& text);

/// Throws, with the nearest spelling, for a key that is neither the lab's nor among `own_keys`.
void require_known_keys(const Exclusion& exclusion, std::vector<std::string> own_keys);

bool excludes(const Exclusion& exclusion, const Cell& cell);

} // namespace fuselab::bench
