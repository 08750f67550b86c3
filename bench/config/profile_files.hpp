// Reads a profile: the user's own, or by its bare name one that is shipped with the program.
#pragma once

#include "bench/config/option.hpp"

#include <string>

namespace fuselab::bench {

/// A shipped profile comes before a file of the same bare name, so that no checkout can stand in for it.
std::vector<Assignment> read_profile(const std::string& typed, std::span<const Option> options);

/// Their names, in order.
std::vector<std::string> shipped_profiles();

} // namespace fuselab::bench
