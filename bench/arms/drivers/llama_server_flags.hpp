// Pins a served cell's settings on a llama-server of any age, whose own help tells which spellings it knows.
#pragma once

#include "bench/core/cell.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// `unsupported` when this version lacks the kind of speculation, or a flag for a setting.
Outcome<std::vector<std::string>> llama_server_flags(const Settings& settings, int positions_per_slot,
                                                     std::string_view help);

} // namespace fuselab::bench
