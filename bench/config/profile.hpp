// A profile is a TOML file of flags: a key for each, an array for a repeated one, a table for NAME=VALUE
// pairs.
#pragma once

#include "bench/config/option.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// In the order written. Errors name `file` and the line.
std::vector<Assignment> parse_profile(std::string_view text, const std::string& file,
                                      std::span<const Option> options);

/// A shipped profile comes before a file of the same bare name, so that no checkout can stand in for it.
std::vector<Assignment> read_profile(const std::string& typed, std::span<const Option> options);

/// Their names, in order.
std::vector<std::string> shipped_profiles();

} // namespace fuselab::bench
