#include "bench/automation/github/clock_audit.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench::github {
namespace {

/// Each arm reports a second, and takes so much more. In one request of ten the patch is woken very late.
bool is_caught(Both<double> unreported_seconds) {
    ClockAudit audit;
    for (int request = 0; request < 10; ++request) {
        for (const Side side : both_sides) {
            const double delay = side == Side::patch && request == 0 ? 5 : 0;
            audit.add(side, {}, {{.generate = 128}, 1, 1 + unreported_seconds[side] + delay});
        }
    }
    return audit.finding().has_value();
}

TEST(ClockAudit, CatchesTimeThatOnlyThePatchLeavesOut) {
    EXPECT_TRUE(is_caught({0.0001, 0.03}));
    EXPECT_FALSE(is_caught({0.0001, 0.003}));
    EXPECT_FALSE(is_caught({3, 3.3})); // both fill a deep cache, untimed
}

} // namespace
} // namespace fuselab::bench::github
