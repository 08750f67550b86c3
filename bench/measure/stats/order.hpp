// Which arm goes first in a block. On some hosts the leader is steadily faster, or slower. Under a free coin
// one arm leads all of the first four blocks once in eight times, and that would pass for a change.
#pragma once

#include "bench/core/side.hpp"

#include <functional>

namespace fuselab::bench {

/// The arm that has led fewer blocks. When they are level, the coin chooses.
Side next_leader(Both<int> blocks_led, const std::function<bool()>& coin);

} // namespace fuselab::bench
