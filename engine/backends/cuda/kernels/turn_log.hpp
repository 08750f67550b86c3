// How the engine sees its own time: each kernel notes the moment at which all those before it have ended.
// That needs no event and no wait between kernels, so they overlap as they always do.
#pragma once

#include "engine/backends/cuda/kernels/launch.hpp"

#include <cstdint>
#include <span>

namespace fuselab::engine::cuda {

/// On the card: how many kernels have noted their turn, and then each one's nanoseconds, in any order.
using TurnLog = unsigned long long;

/// Each file of kernels has its own constant that points to the log, or is null while nothing is timed.
std::span<const void* const> turn_log_symbols();
bool add_turn_log_symbol(const void* symbol);

/// Notes the end of the last real kernel.
Launch last_turn_launch();

} // namespace fuselab::engine::cuda
