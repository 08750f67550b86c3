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

} // namespace fuselab::bench
