// Operation counts from real llama.cpp, whose Vulkan back end runs on the CPU through Mesa's lavapipe.
#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/llama_worker.hpp"
#include "bench/system/command.hpp"
#include "bench/system/files.hpp"
#include "bench/trace/pass.hpp"
#include "engine/synthetic/synthetic.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

TEST(VulkanOperations, ShowAFusionOfRealLlamaCppTokenByToken) {
    const std::filesystem::path data = environment_value("FUSELAB_TEST_DATA").value_or("");
    const std::filesystem::path driver = data / "lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json";
    const auto build = find_llama_build(data / "llama-9222");
    if (!build || !exists(driver)) {
        GTEST_SKIP()
            << "needs llama.cpp and lavapipe in $FUSELAB_TEST_DATA, which scripts/test --all installs";
    }
    const auto worker = llama_worker_command(*build);
    ASSERT_TRUE(worker) << worker.failure().message;
    const ScratchFolder folder;
    const Load load{
        .model = folder.path() / "model.gguf", .settings = {{"flash_attention", false}}, .context = 4};
    engine::write_synthetic_model({{.layers = 2, .vocabulary = 300}, {.type = engine::DataType::f32}},
                                  load.model);

    const auto count = [&](std::optional<std::string> fusion_disabled) {
        const Arm arm{.command = *worker,
                      .environment = {{"VK_ICD_FILENAMES", driver},
                                      {"GGML_VK_VISIBLE_DEVICES", "0"},
                                      {"LP_NUM_THREADS", "1"},
                                      {"GGML_VK_DISABLE_FUSION", fusion_disabled}}};
        const CellCensus cell =
            take_census(arm, load, std::vector<Cell>{{.test = {.generate = 4}}}, start_session).cells.at(0);
        const Census census = cell.census.value_or(Census{});
        EXPECT_EQ(census.source, "vulkan_ops") << cell.why_not;
        return census.launches;
    };
    constexpr int norms = 4 * (2 * 2 + 1);
    LaunchCounts unfused = count("1");
    LaunchCounts fused = count(std::nullopt);
    EXPECT_EQ(unfused["RMS_NORM"], norms) << testing::PrintToString(unfused);
    EXPECT_EQ(fused["RMS_NORM"], 0);
    EXPECT_EQ(fused["RMS_NORM_MUL<RMS_NORM>"], norms) << testing::PrintToString(fused);
}

} // namespace
} // namespace fuselab::bench
