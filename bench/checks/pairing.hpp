// What a check is given.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/check.hpp"

#include <span>

namespace fuselab::bench {

/// Two arms and what they load.
struct Pairing {
    Both<const Arm*> arms;
    Load load; // each check sets the context that it needs
    StartSession start;
    bool both_fit = false;                   // in memory at once, so that one may load while the other works
    std::span<const Cell> cells;             // whose shapes and launches the checks cover
    std::function<void()> make_room = [] {}; // ends other starts, before work that may need their memory
};

} // namespace fuselab::bench
