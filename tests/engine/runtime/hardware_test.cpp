#include "engine/base/error.hpp"
#include "engine/runtime/hardware.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine {
namespace {

using testing::ElementsAre;

void expect_refusal(const HardwareRequest& request, const std::string& words) {
    EXPECT_THAT([&] { open_hardware(request); }, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
}

TEST(Hardware, TakesDevicesInTheOrderNamed) {
    EXPECT_THAT(open_hardware({.devices = "none"}).names, ElementsAre("CPU"));
    EXPECT_THAT(open_hardware({.devices = "cpu", .logical_devices = 2}).names, ElementsAre("CPU0", "CPU1"));
    const Hardware some =
        open_hardware({.devices = "CPU2 / CPU0", .logical_devices = 3, .memory_caps = {7, 9}});
    EXPECT_THAT(some.names, ElementsAre("CPU2", "CPU0"));
    EXPECT_THAT(some.limits, ElementsAre(7, 9));
    EXPECT_EQ(some.backend->devices().size(), 2);
}

TEST(Hardware, SaysWhatIsWrongWithARequest) {
    expect_refusal({.devices = "Vulkan0"}, "no device 'Vulkan0'");
    expect_refusal({.devices = "CPU0,CPU1"}, "slashes");
    expect_refusal({.devices = "CPU1"}, "--logical-devices");
    expect_refusal({.devices = "CUDA99"}, "there is no CUDA99");
    expect_refusal({.devices = "CPU0/CPU0"}, "twice");
    expect_refusal({.devices = "CPU/CUDA0"}, "two kinds");
    expect_refusal({.devices = "CPU", .logical_devices = 17}, "1 to 16");
    expect_refusal({.devices = "CPU", .logical_devices = 3, .memory_caps = {1, 2}}, "2 memory caps for 3");
}

TEST(Hardware, ReadsMemoryCaps) {
    EXPECT_THAT(parse_memory_caps("4096/1.5k/512 MiB/2GB"), ElementsAre(4096, 1536, 512U << 20U, 2U << 30U));
    for (const char* text : {"", "0", "-1G", "1G/", "1X", "G", "inf", "nan"}) {
        EXPECT_THROW(parse_memory_caps(text), Error) << text;
    }
}

} // namespace
} // namespace fuselab::engine
