// Parses TOML, and explains the slips that people make in typing it.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

namespace fuselab::bench {

/// Errors name `file` and the line.
toml::table parse_toml(std::string_view bytes, const std::string& file);

} // namespace fuselab::bench
