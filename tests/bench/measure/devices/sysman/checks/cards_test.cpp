// Each suite expects the test driver in the state that it is named for.
#include "bench/measure/devices/vendor.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

namespace fuselab::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

TEST(FourCards, AreIdentified) {
    const Vendor intel = find_intel();
    ASSERT_EQ(intel.devices.size(), 4) << intel.problem;
    const DeviceIdentity& first = intel.devices[0]->identity();
    EXPECT_EQ(first.uuid, "86000000-0000-0000-0000-000000000001");
    EXPECT_EQ(first.name, "Test GPU 0");
    EXPECT_EQ(first.driver, "25.18.1");
    EXPECT_EQ(first.pci_address, "0000:a0:00.0");
    EXPECT_EQ(first.memory_bytes, 1 << 30);
    EXPECT_EQ(std::getenv("ZES_ENABLE_SYSMAN"), nullptr);
}

TEST(FourCards, AreReadInTheLabsUnits) {
    const auto card = find_intel().devices.at(0);
    const Reading first = card->read();
    EXPECT_EQ(first.clock_mhz, 2350);
    EXPECT_EQ(first.memory_clock_mhz, std::nullopt);
    EXPECT_THAT(first.throttles, Optional(ElementsAre(Throttle::power)));
    EXPECT_EQ(first.temperature_celsius, 67);
    EXPECT_EQ(first.used_memory_bytes, 8192);
    EXPECT_EQ(first.power_watts, std::nullopt); // a rate takes two readings
    EXPECT_EQ(first.busy_percent, std::nullopt);

    const Reading second = card->read();
    EXPECT_EQ(second.power_watts, 180);
    EXPECT_DOUBLE_EQ(*second.energy_joules - *first.energy_joules, 90);
    std::optional<double> busy = second.busy_percent;
    for (int attempt = 0; !busy && attempt < 100; ++attempt) { // unknown if this process was held up
        busy = card->read().busy_percent;
    }
    EXPECT_EQ(busy, 25);
}

TEST(FourCards, ListOtherProcessesButNotTheLab) {
    const auto processes = find_intel().devices.at(0)->processes();
    ASSERT_TRUE(processes);
    ASSERT_EQ(processes->size(), 1);
    EXPECT_EQ(processes->front().pid, 1);
    EXPECT_EQ(processes->front().memory_bytes, 4096);
}

TEST(FourCards, LeaveWhatTheyRefuseUnknown) {
    const auto card = find_intel().devices.at(1);
    EXPECT_EQ(card->identity().driver, "");
    EXPECT_EQ(card->identity().memory_bytes, std::nullopt);
    card->read();
    const Reading reading = card->read();
    EXPECT_FALSE(reading.clock_mhz || reading.temperature_celsius || reading.power_watts ||
                 reading.energy_joules || reading.busy_percent || reading.used_memory_bytes ||
                 reading.throttles);
    EXPECT_FALSE(card->processes());
}

std::string order_with(const EnvironmentChanges& environment) {
    std::string order;
    for (const auto& card : find_intel().visible(environment)) {
        order += card->identity().name.back();
    }
    return order;
}

TEST(FourCards, AreNumberedAsSyclProgramsSeeThem) {
    EXPECT_EQ(order_with({}), "0312"); // card 3 is the largest
    EXPECT_EQ(order_with({{"ONEAPI_DEVICE_SELECTOR", "level_zero:2,0"}}), "02");
    EXPECT_EQ(order_with({{"ONEAPI_DEVICE_SELECTOR", "opencl:*"}}), "");
    EXPECT_EQ(order_with({{"ZE_AFFINITY_MASK", "1,2"}, {"ONEAPI_DEVICE_SELECTOR", "level_zero:1"}}), "2");
}

TEST(NoCard, HasAReason) {
    const Vendor intel = find_intel();
    EXPECT_TRUE(intel.devices.empty());
    EXPECT_THAT(intel.problem, HasSubstr("lists no GPU"));
}

TEST(NoLoader, HasAReason) {
    EXPECT_THAT(find_intel().problem, HasSubstr("loader does not open"));
}

} // namespace
} // namespace fuselab::bench
