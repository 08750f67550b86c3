// Intel's GPUs, read through Level Zero's Sysman. Much of it needs privileges, and is unknown without them.
#pragma once

#include "bench/core/device.hpp"

namespace fuselab::bench::sysman {

/// Throws when there is none, saying why.
Devices list_cards();

} // namespace fuselab::bench::sysman
