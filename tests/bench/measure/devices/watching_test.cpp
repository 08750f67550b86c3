#include "bench/measure/devices/gate.hpp"
#include "bench/measure/devices/meter.hpp"
#include "bench/system/process.hpp"
#include "tests/bench/measure/devices/scripted_device.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

constexpr int stranger = 5'000'001;
constexpr int newcomer = 5'000'002;

class GateTest : public testing::Test {
protected:
    ScriptedDevice card;
    std::vector<std::string> said;
    double waited = 0;
    double free_after = 1e9;
    Gate gate{60, [this](const std::string& message) { said.push_back(message); },
              [this](double seconds) {
                  waited += seconds;
                  if (waited >= free_after) {
                      card.reading = {};
                      card.listed.clear();
                  }
              }};
};

TEST_F(GateTest, WaitsForAHogAndSaysSoOnce) {
    card.listed = {{.pid = stranger, .busy_percent = 90}};
    free_after = 10;
    EXPECT_FALSE(gate.wait_for(card));
    EXPECT_EQ(waited, 10);
    EXPECT_THAT(said, ElementsAre("Card (GPU-1) is 90% busy with process 5000001; waiting up to 60 s"));
}

TEST_F(GateTest, GivesUpAtTheLimitUntilTheCardHasBeenFree) {
    card.listed = {{.pid = stranger, .busy_percent = 90}};
    EXPECT_THAT(gate.wait_for(card), Optional(HasSubstr("after a wait of 60 s")));
    EXPECT_FALSE(gate.wait_for(card));
    EXPECT_EQ(waited, 60);

    card.listed[0].busy_percent = 0;
    EXPECT_FALSE(gate.wait_for(card));
    card.listed[0].busy_percent = 90;
    EXPECT_TRUE(gate.wait_for(card));
    EXPECT_EQ(waited, 120);
}

TEST_F(GateTest, NeverWaitsForTheLabsOwnLastBlock) {
    card.listed = {{.pid = stranger, .busy_percent = 2}};
    EXPECT_FALSE(gate.wait_for(card));
    card.reading = {.busy_percent = 100, .throttles = std::set{Throttle::power}};
    EXPECT_FALSE(gate.wait_for(card));
    EXPECT_EQ(waited, 0);
}

TEST_F(GateTest, NoticesWorkWhoseProcessIsHidden) {
    card.reading.busy_percent = 80;
    free_after = 1;
    EXPECT_FALSE(gate.wait_for(card));
    EXPECT_EQ(waited, 1);
    EXPECT_THAT(said, IsEmpty());
}

TEST_F(GateTest, LetsAHotCardCool) {
    card.reading.throttles = std::set{Throttle::thermal};
    free_after = 5;
    EXPECT_FALSE(gate.wait_for(card));
    EXPECT_THAT(said, ElementsAre(HasSubstr("hot")));
}

TEST(Meter, TakesTwoReadingsAndTheDifferenceOfTheCounters) {
    const auto card = std::make_shared<ScriptedDevice>();
    Meter meter({card});
    card->reading = {.energy_joules = 1000,
                     .throttled_seconds = {{Throttle::power, 7}, {Throttle::thermal, 3}}};
    meter.start();
    card->reading = {.clock_mhz = 1755,
                     .energy_joules = 1450,
                     .throttled_seconds = {{Throttle::power, 7.2}, {Throttle::thermal, 3}}};
    const Conditions conditions = meter.stop().at(0);
    EXPECT_EQ(card->readings, 2);
    EXPECT_EQ(conditions.uuid, "GPU-1");
    EXPECT_EQ(conditions.clock_mhz, 1755);
    EXPECT_EQ(conditions.joules, 450);
    EXPECT_THAT(conditions.throttles, Optional(ElementsAre(Throttle::power)));
    EXPECT_FALSE(conditions.temperature_celsius);
}

TEST(Meter, ACounterThatStoodStillIsUnknownAndNotZero) {
    const auto card = std::make_shared<ScriptedDevice>();
    card->reading.energy_joules = 1000;
    Meter meter({card});
    meter.start();
    const Conditions conditions = meter.stop().at(0);
    EXPECT_FALSE(conditions.joules);
    EXPECT_FALSE(conditions.throttles);
}

TEST(Meter, NeverCallsAnArmForeign) {
    const auto card = std::make_shared<ScriptedDevice>();
    card->listed = {{stranger}};
    Meter meter({card});
    meter.start();
    card->listed = {{stranger}, {newcomer}}; // in a container, this may be an arm
    EXPECT_THAT(meter.stop().at(0).foreign_processes, Optional(ElementsAre("process 5000001")));

    const Process arm({{"cat"}});
    card->listed.push_back({arm.pid()});
    EXPECT_THAT(meter.stop().at(0).foreign_processes,
                Optional(ElementsAre("process 5000001", "process 5000002")));
}

} // namespace
} // namespace fuselab::bench
