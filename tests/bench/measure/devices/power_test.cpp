#include "bench/measure/devices/power.hpp"
#include "tests/bench/measure/devices/scripted_device.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <latch>

namespace fuselab::bench {
namespace {

TEST(Power, ACoarseCounterGivesItWhereverItsStepsFall) {
    for (int phase = 0; phase < 100; phase += 7) {
        std::vector<EnergySample> samples;
        for (int millisecond = phase; millisecond < phase + 400; millisecond += 3) {
            samples.push_back({millisecond / 1000.0, 45 * std::floor(millisecond / 100.0)});
        }
        EXPECT_NEAR(mean_watts(samples).value(), 450, 5);
    }
}

TEST(Power, IsUnknownFromOneStepOrAResetCounter) {
    EXPECT_FALSE(mean_watts(std::vector<EnergySample>{{0, 5}, {1, 5}, {2, 9}}));
    EXPECT_FALSE(mean_watts(std::vector<EnergySample>{{0, 5}, {1, 6}, {2, 0}, {3, 1}, {4, 2}}));
}

TEST(Power, IsPolledWhileTheWorkRunsAndNeedsEveryCard) {
    struct Counting : ScriptedDevice {
        std::optional<double> energy_joules() override {
            if (++readings <= 3) {
                polled.count_down();
            }
            return readings;
        }
        std::latch polled{3};
    };
    const auto watts_with = [](Devices cards) {
        const auto card = std::make_shared<Counting>();
        cards.push_back(card);
        return watts_during(cards, [&] { card->polled.wait(); });
    };
    EXPECT_GT(watts_with({}), 0);
    EXPECT_FALSE(watts_with({std::make_shared<ScriptedDevice>()}));
    EXPECT_FALSE(watts_during({}, [] {}));
}

} // namespace
} // namespace fuselab::bench
