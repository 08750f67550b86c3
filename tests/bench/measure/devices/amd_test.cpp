// AMD's cards, on a sysfs tree written after the kernel's amdgpu documentation.
#include "bench/measure/devices/vendor.hpp"
#include "bench/system/files.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using Files = std::map<std::string, std::string>;

/// An Instinct card, an Intel one, and a Radeon that ROCm lists first.
class AmdSysfs : public testing::Test {
protected:
    AmdSysfs() {
        add_card(128, "0000:0c:00.0",
                 {{"vendor", "0x1002"},
                  {"product_name", "AMD Instinct MI300X"},
                  {"unique_id", "a1b2c3d4e5f60718"},
                  {"mem_info_vram_total", "206141652992"},
                  {"mem_info_vram_used", "297771008"},
                  {"gpu_busy_percent", "97"},
                  {"pp_dpm_sclk", "S: 131Mhz\n0: 500Mhz \n1: 2100Mhz *"},
                  {"pp_dpm_mclk", "0: 900Mhz \n1: 1300Mhz *\n2: 1400Mhz "},
                  {"hwmon/hwmon7/temp2_input", "71500"},
                  {"hwmon/hwmon7/power1_input", "612000000"}});
        add_card(129, "0000:00:02.0", {{"vendor", "0x8086"}});
        add_card(130, "0000:03:00.0",
                 {{"vendor", "0x1002"},
                  {"device", "0x744c"},
                  {"gpu_busy_percent", ""},
                  {"pp_dpm_sclk", "0: 500Mhz *"},
                  {"hwmon/hwmon2/freq1_input", "2431000000"},
                  {"hwmon/hwmon2/temp1_input", "48000"},
                  {"hwmon/hwmon2/temp2_input", "60000"},
                  {"hwmon/hwmon2/power1_average", "35000000"}});
        write("class/kfd/kfd", {{"topology/nodes/0/properties", "cpu_cores_count 16\ndrm_render_minor 0"},
                                {"topology/nodes/2/properties", "simd_count 192\ndrm_render_minor 130"},
                                {"topology/nodes/2/gpu_id", "111"},
                                {"topology/nodes/10/properties", "simd_count 1216\ndrm_render_minor 128"},
                                {"topology/nodes/10/gpu_id", "222"},
                                {"proc/4242/vram_111", "0"},
                                {"proc/4242/vram_222", "8192"}});
    }

    void write(const std::string& folder, const Files& files) const {
        for (const auto& [name, text] : files) {
            write_file(sysfs_.path() / folder / name, text + "\n");
        }
    }

    [[nodiscard]] Vendor amd() const { return find_amd(sysfs_.path()); }

    /// A digit for each card that HIP shows: the last of its bus.
    [[nodiscard]] std::string order_with(EnvironmentChanges environment) const {
        for (const char* variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
            environment.emplace(variable, std::nullopt);
        }
        std::string order;
        for (const auto& card : amd().visible(environment)) {
            order += card->identity().pci_address.at(6);
        }
        return order;
    }

private:
    void add_card(int minor, const std::string& address, const Files& files) const {
        write("devices/" + address, files);
        const std::filesystem::path node = sysfs_.path() / ("class/drm/renderD" + std::to_string(minor));
        make_folders(node);
        create_directory_symlink(sysfs_.path() / "devices" / address, node / "device");
    }

    ScratchFolder sysfs_;
};

TEST_F(AmdSysfs, ReadsAnInstinctCard) {
    ASSERT_EQ(amd().devices.size(), 2);
    const auto card = amd().devices[0];
    EXPECT_EQ(card->identity().uuid, "GPU-a1b2c3d4e5f60718");
    EXPECT_EQ(card->identity().name, "AMD Instinct MI300X");
    EXPECT_EQ(card->identity().memory_bytes, 206141652992);
    const Reading reading = card->read();
    EXPECT_EQ(reading.clock_mhz, 2100);
    EXPECT_EQ(reading.memory_clock_mhz, 1300);
    EXPECT_EQ(reading.temperature_celsius, 71.5);
    EXPECT_EQ(reading.power_watts, 612);
    EXPECT_EQ(reading.busy_percent, 97);
    EXPECT_EQ(reading.used_memory_bytes, 297771008);
    ASSERT_EQ(card->processes()->size(), 1);
    EXPECT_EQ(card->processes()->front().pid, 4242);
}

TEST_F(AmdSysfs, ReadsARadeonAndLeavesTheRestUnknown) {
    const auto card = amd().devices.at(1);
    EXPECT_EQ(card->identity().uuid, "amd-0000:03:00.0");
    EXPECT_EQ(card->identity().name, "AMD GPU 0x744c");
    const Reading reading = card->read();
    EXPECT_EQ(reading.clock_mhz, 2431);
    EXPECT_EQ(reading.temperature_celsius, 48);
    EXPECT_EQ(reading.power_watts, 35);
    EXPECT_FALSE(reading.busy_percent || reading.energy_joules || reading.memory_clock_mhz ||
                 reading.throttles);
    EXPECT_TRUE(card->processes()->empty());
}

TEST_F(AmdSysfs, NumbersCardsAsHipDoes) {
    EXPECT_EQ(order_with({}), "3c");
    EXPECT_EQ(order_with({{"HIP_VISIBLE_DEVICES", "1,0"}, {"CUDA_VISIBLE_DEVICES", "0"}}), "c3");
    EXPECT_EQ(order_with({{"CUDA_VISIBLE_DEVICES", "1,7,0"}}), "c");
    EXPECT_EQ(order_with({{"ROCR_VISIBLE_DEVICES", "GPU-A1B2C3D4E5F60718,0"}, {"HIP_VISIBLE_DEVICES", "1"}}),
              "3");
    EXPECT_EQ(order_with({{"HIP_VISIBLE_DEVICES", "-1"}}), "");
}

TEST_F(AmdSysfs, DoesNotGuessAtPartitions) {
    write("class/kfd/kfd", {{"topology/nodes/11/properties", "drm_render_minor 131"}});
    EXPECT_THROW(static_cast<void>(order_with({})), Error);
}

TEST(Amd, HasAReasonForNoCard) {
    const Vendor amd = find_amd("/no/such/sysfs");
    EXPECT_TRUE(amd.devices.empty());
    EXPECT_THAT(amd.problem, testing::HasSubstr("amdgpu"));
}

} // namespace
} // namespace fuselab::bench
