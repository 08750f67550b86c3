#include "bench/measure/stats/order.hpp"

namespace fuselab::bench {

Side next_leader(Both<int> blocks_led, const std::function<bool()>& coin) {
    const bool patch_leads =
        blocks_led.base == blocks_led.patch ? coin() : blocks_led.patch < blocks_led.base;
    return patch_leads ? Side::patch : Side::base;
}

} // namespace fuselab::bench
