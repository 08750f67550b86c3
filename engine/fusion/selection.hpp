// Which passes are switched on.
#pragma once

#include "engine/fusion/pass.hpp"

#include <string_view>
#include <vector>

namespace fuselab::engine {

/// In order of precedence, whatever the order in which they were named.
using Selection = std::vector<const Pass*>;

/// Reads "none", "all", "a,b" or "all,-a", from left to right. "default" and an empty text mean all, which is
/// also what a leading "-a" starts from. Throws a bad_input Error with the nearest spelling.
Selection select_passes(std::string_view text);

} // namespace fuselab::engine
