#include "bench/measure/devices/gate.hpp"
#include "bench/measure/devices/placement.hpp"
#include "bench/measure/devices/pool.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "tests/engine/support/missing_gpu.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

namespace fuselab::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

const std::string card_a = "GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa";
const std::string card_b = "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb";

class ScriptedNvidia : public testing::Test {
protected:
    void SetUp() override { setenv("FUSELAB_NVML", (folder / "libnvidia-ml.so.1").c_str(), 1); }

    void TearDown() override {
        for (const char* variable : {"FUSELAB_NVML", "SCRIPTED_NVML_STATUS", "SCRIPTED_NVML_HOG"}) {
            unsetenv(variable);
        }
    }

    [[nodiscard]] Placement locate(DeviceChoice choice) const {
        choice.environment.emplace("LD_LIBRARY_PATH", folder);
        choice.environment.emplace("CUDA_VISIBLE_DEVICES", std::nullopt);
        return DeviceMap({find_nvidia()}).locate(choice);
    }

    std::filesystem::path folder = program_folder().parent_path() / "scripted_nvidia";
};

TEST_F(ScriptedNvidia, ReadsACardInTheLabsUnits) {
    const Vendor vendor = find_nvidia();
    ASSERT_EQ(vendor.devices.size(), 2) << vendor.problem;
    Device& card = *vendor.devices[0];
    EXPECT_EQ(card.identity().uuid, card_a);
    EXPECT_EQ(card.identity().driver, "580.1");
    EXPECT_EQ(card.identity().pci_address, "0000:3b:00.0");
    EXPECT_EQ(card.identity().memory_bytes, 8LL << 30);
    EXPECT_FALSE(card.identity().shares_host_memory);
    EXPECT_EQ(card.used_memory_bytes(), 1LL << 30);
    const Reading reading = card.read();
    EXPECT_EQ(reading.clock_mhz, 1980);
    EXPECT_EQ(reading.memory_clock_mhz, 2619);
    EXPECT_EQ(reading.temperature_celsius, 61);
    EXPECT_EQ(reading.power_watts, 350.5);
    EXPECT_EQ(*card.read().energy_joules - *reading.energy_joules, 2.5);
    EXPECT_THAT(reading.throttles, Optional(ElementsAre(Throttle::power)));
    EXPECT_THAT(reading.throttled_seconds, IsEmpty()); // this driver lacks the function
}

TEST_F(ScriptedNvidia, WhatACardDoesNotTellIsUnknown) {
    const auto card = find_nvidia().devices.at(1);
    const Reading reading = card->read();
    EXPECT_FALSE(reading.clock_mhz || reading.power_watts || reading.energy_joules || reading.busy_percent ||
                 reading.throttles);
    EXPECT_FALSE(card->processes());
    EXPECT_TRUE(card->identity().shares_host_memory) << "NVML answers so for GB10";
    EXPECT_FALSE(objection_to(*card, true));
}

TEST_F(ScriptedNvidia, AnIdleDesktopIsNotBusyButAHogIs) {
    const auto card = find_nvidia().devices.at(0);
    ASSERT_EQ(card->processes()->size(), 1);
    EXPECT_FALSE(card->processes()->front().memory_bytes);
    EXPECT_FALSE(objection_to(*card, true));
    setenv("SCRIPTED_NVML_HOG", "97", 1);
    EXPECT_EQ(objection_to(*card, false), "is 97% busy with process 5000002");
}

TEST_F(ScriptedNvidia, AProblemComesWithItsRemedy) {
    setenv("SCRIPTED_NVML_STATUS", "18", 1);
    EXPECT_THAT(find_nvidia().problem, HasSubstr("different versions; reboot"));
    setenv("FUSELAB_NVML", (folder / "absent.so").c_str(), 1);
    EXPECT_THAT(find_nvidia().problem, HasSubstr("absent.so was not found; install"));
}

TEST_F(ScriptedNvidia, NamesFollowCudasOrderAndTheArmsEnvironment) {
    EXPECT_THAT(locate({"CUDA0"}).keys, ElementsAre(card_b));
    EXPECT_THAT(locate({.names = "CUDA0", .environment = {{"CUDA_VISIBLE_DEVICES", "1"}}}).keys,
                ElementsAre(card_a));
    EXPECT_THAT(locate({.environment = {{"CUDA_VISIBLE_DEVICES", ""}}}).keys, IsEmpty());
    EXPECT_THAT(locate({}).keys, ElementsAre(card_a, card_b));
    EXPECT_THAT(locate({.names = "CUDA0/CUDA1/CUDA2", .logical = true}).keys, ElementsAre(card_b));
    EXPECT_THAT(locate({"CPU0/CPU1"}).keys, IsEmpty());
    EXPECT_THAT(locate({"Vulkan1"}).keys, ElementsAre("Vulkan1"));
    EXPECT_THAT(locate({.names = "Vulkan1", .gpu = "Scripted A"}).keys, ElementsAre(card_a, "Vulkan1"));
}

TEST_F(ScriptedNvidia, WithNoOrderEveryCardIsLockedAndNoneIsRead) {
    const Placement placement = locate({.names = "CUDA0", .environment = {{"SCRIPTED_CUDA_BROKEN", "1"}}});
    EXPECT_THAT(placement.keys, ElementsAre(card_a, card_b));
    EXPECT_THAT(placement.devices, IsEmpty());
    EXPECT_THAT(placement.problem, HasSubstr("error 999"));
}

TEST(Nvml, OurDeclarationsAgreeWithTheRealHeader) {
    const std::filesystem::path data = environment_value("FUSELAB_TEST_DATA").value_or("");
    const std::filesystem::path include = data / "nvml/targets/x86_64-linux/include";
    if (!exists(include / "nvml.h")) {
        GTEST_SKIP() << "needs conda-forge's cuda-nvml-dev in $FUSELAB_TEST_DATA/nvml";
    }
    const std::string root = FUSELAB_SOURCE_FOLDER;
    const Captured compiled =
        capture({{FUSELAB_COMPILER, "-std=c++20", "-fsyntax-only", "-w", "-I", root, "-I", include, "-xc++",
                  root + "/tests/bench/measure/devices/against_nvml_header.inc"}});
    EXPECT_TRUE(compiled.exit.succeeded()) << compiled.errors;
}

TEST(RealNvidia, ACardHasAUuidAClockAndAPlaceInCudasOrder) {
    const Vendor vendor = find_nvidia();
    if (vendor.devices.empty()) {
        FUSELAB_MISSING_GPU("needs an NVIDIA GPU: " + vendor.problem);
    }
    const std::string uuid = vendor.devices[0]->identity().uuid;
    EXPECT_GT(vendor.devices[0]->read().clock_mhz, 0);
    EXPECT_THAT(vendor.visible({{"CUDA_VISIBLE_DEVICES", uuid}}), ElementsAre(vendor.devices[0]));
}

TEST(DeviceLocks, KeepASecondRunOutUntilTheFirstLetsGo) {
    const ScratchFolder folder;
    std::vector<std::string> awaited;
    std::optional<DeviceLocks> first;
    const auto let_go = [&](const std::string& key) {
        awaited.push_back(key);
        first.reset();
    };
    first.emplace(folder.path(), std::set<std::string>{card_a, "../odd name"}, let_go);
    EXPECT_TRUE(is_locked(folder.path(), card_a));
    EXPECT_FALSE(is_locked(folder.path(), card_b));

    const DeviceLocks elsewhere(folder.path(), {"Vulkan0"}, let_go);
    EXPECT_THAT(awaited, IsEmpty());
    const DeviceLocks second(folder.path(), {card_a, card_b}, let_go);
    EXPECT_THAT(awaited, ElementsAre(card_a));
}

} // namespace
} // namespace fuselab::bench
