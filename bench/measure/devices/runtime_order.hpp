// Asks a GPU runtime how it numbers the cards. A small program does that, since a runtime reads its variables
// only once in a process, and each arm has its own.
#pragma once

#include "bench/core/environment.hpp"

#include <string>
#include <string_view>

namespace fuselab::bench {

/// What that program of lib/fuselab prints. Throws, naming the runtime, when it fails.
std::string ask_for_order(std::string_view program, std::string_view runtime,
                          const EnvironmentChanges& environment);

} // namespace fuselab::bench
