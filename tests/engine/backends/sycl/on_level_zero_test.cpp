// The engine through SYCL's real Level Zero adapters and both real loaders, on the test driver. No kernel
// runs, but every one is submitted as it would be to a card.
#include "bench/arms/drivers/drivers.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/trace/pass.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/built_program.hpp"
#include "tests/doubles/level_zero/loaders.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

struct Adapter {
    const char* name;
    const char* version_2;
    const char* immediate_lists;
};

class SyclOnLevelZero : public testing::TestWithParam<std::tuple<std::string, Adapter>> {
protected:
    static constexpr int layers = 3;

    void SetUp() override {
        const auto& [loader, adapter] = GetParam();
        const std::optional<EnvironmentChanges> found = on_test_driver(loader);
        if (!found) {
            GTEST_SKIP() << "needs the " << loader << " Level Zero loader, which scripts/test --all installs";
        }
        environment = *found;
        if (predates_sycl(loader)) {
            environment["LD_PRELOAD"] = program_folder() / "libold_loader_bridge.so";
        }
        environment.insert({{"SYCL_UR_USE_LEVEL_ZERO_V2", adapter.version_2},
                            {"UR_L0_USE_IMMEDIATE_COMMANDLISTS", adapter.immediate_lists},
                            {"ONEAPI_DEVICE_SELECTOR", "level_zero:*"},
                            {"CUDA_VISIBLE_DEVICES", ""}});
        engine::write_synthetic_model(
            {{.layers = layers, .vocabulary = 300}, {.type = engine::DataType::q4_0}}, model());
    }

    [[nodiscard]] std::filesystem::path model() const { return folder_.path() / "model.gguf"; }

    [[nodiscard]] Arm engine_with(const std::string& fusions) const {
        return {.command = {built_program("fuselab-engine-worker"), "--fusions", fusions},
                .environment = environment};
    }

    /// Of pp16 and of tg8, each checked against the engine's own counts.
    [[nodiscard]] std::vector<LaunchCounts> count(const std::string& fusions,
                                                  const Settings& settings = {}) const {
        const std::vector<Cell> cells{{.test = {.prompt = 16}}, {.test = {.generate = 8}}};
        const Load load{.model = model(), .settings = settings, .context = 16};
        std::vector<LaunchCounts> counts;
        for (const CellCensus& cell : take_census(engine_with(fusions), load, cells, start_session).cells) {
            const Census census = cell.census.value_or(Census{});
            EXPECT_EQ(census.source, "level_zero") << cell.why_not << '\n'
                                                   << cell.failure.value_or(Failure{}).log_tail;
            EXPECT_EQ(census.matches_own_counts, true) << testing::PrintToString(census.launches);
            counts.push_back(census.launches);
        }
        return counts;
    }

    EnvironmentChanges environment;

private:
    ScratchFolder folder_;
};

TEST_P(SyclOnLevelZero, TheCensusEqualsTheEnginesOwnCountsWithRmsNormMulOffAndOn) {
    constexpr int norms = 2 * layers + 1;
    std::vector<LaunchCounts> off = count("none");
    std::vector<LaunchCounts> on = count("rms_norm_mul");
    for (const auto& [cell, steps] : {std::pair{0, 1}, {1, 8}}) {
        EXPECT_EQ(off.at(cell)["rms_norm_f32<false>"], norms * steps);
        EXPECT_EQ(on.at(cell)["rms_norm_f32<false>"], 0);
        EXPECT_EQ(on.at(cell)["rms_norm_f32<true>"], norms * steps);
        EXPECT_EQ(off.at(cell)["mul_f32"] - on.at(cell)["mul_f32"], norms * steps);
    }
}

TEST_P(SyclOnLevelZero, AndWithEveryPassOverThreeCards) {
    environment["TEST_DRIVER_GPUS"] = "3";
    std::vector<LaunchCounts> counts =
        count("all", {{"devices", std::string("SYCL2/SYCL0/SYCL1")}, {"tensor_split", std::string("1/1/1")}});
    EXPECT_EQ(counts.at(0)["mul_mat_q<q4_0, glu>"] + counts.at(0)["mul_mat_vec_q<q4_0, glu>"], layers);
    EXPECT_EQ(counts.at(1)["mul_mat_vec_q<q4_0, glu>"], layers * 8);
    EXPECT_GT(counts.at(1)["add_rms_norm_f32"], 0);
}

// The lab works out this order for itself, to know which card to read.
TEST_P(SyclOnLevelZero, TheSelectorFiltersCardsAndLeavesTheirOrder) {
    environment["TEST_DRIVER_GPUS"] = "4";
    environment["ONEAPI_DEVICE_SELECTOR"] = "level_zero:2,3,1";
    std::string order;
    for (const char* device : {"SYCL0", "SYCL1", "SYCL2"}) {
        const Load load{.model = model(), .settings = {{"devices", std::string(device)}}, .context = 16};
        const Outcome<Properties> loaded = start_session(engine_with("none"), load)->loaded();
        ASSERT_TRUE(loaded) << loaded.failure().message;
        order += find<std::string>(*loaded, "gpu").value().back();
    }
    EXPECT_EQ(order, "132"); // the first stays, and card 3 is the largest
}

constexpr Adapter adapters[] = {
    {"adapter_1_regular_lists", "0", "0"}, {"adapter_1_immediate_lists", "0", "1"}, {"adapter_2", "1", "1"}};

INSTANTIATE_TEST_SUITE_P(On, SyclOnLevelZero,
                         testing::Combine(testing::Values("system", "conda_forge"),
                                          testing::ValuesIn(adapters)),
                         [](const auto& test) {
                             return std::get<0>(test.param) + "_" + std::get<1>(test.param).name;
                         });

/// As a user meets it, without the bridge.
class SyclOnAnOldLoader : public testing::Test {
protected:
    void SetUp() override {
        if (!predates_sycl("system")) {
            GTEST_SKIP() << "needs a system whose Level Zero loader is as old as Debian 12's";
        }
    }

    [[nodiscard]] Captured explain(const std::optional<std::string>& selector, const char* device) const {
        Command command{{built_program("fuselab"), "explain", "-m", "synth:tiny:q4_0", "--format", "json"},
                        on_test_driver("system").value()};
        command.environment.insert({{"ONEAPI_DEVICE_SELECTOR", selector},
                                    {"FUSELAB_CACHE", cache_.path()},
                                    {"CUDA_VISIBLE_DEVICES", ""}});
        if (device != nullptr) {
            command.arguments.insert(command.arguments.end(), {"--device", device});
        }
        return capture(command);
    }

private:
    ScratchFolder cache_;
};

TEST_F(SyclOnAnOldLoader, IsRefusedWithTheCause) {
    for (const char* selector : {"level_zero:0", "*:gpu", "opencl:*;LEVEL_ZERO:*", "!opencl:*"}) {
        EXPECT_THAT(explain(selector, "SYCL0").errors, HasSubstr("too old for SYCL")) << selector;
    }
    EXPECT_THAT(explain(std::nullopt, "SYCL0").errors, HasSubstr("too old for SYCL"));
}

TEST_F(SyclOnAnOldLoader, DoesNotKeepTheEngineFromTheCpu) {
    const Captured chosen = explain(std::nullopt, nullptr);
    EXPECT_TRUE(chosen.exit.succeeded()) << chosen.exit.describe() << '\n' << chosen.errors;
    EXPECT_THAT(chosen.output, HasSubstr("\"CPU\""));
}

TEST_F(SyclOnAnOldLoader, IsAskedForDevicesWhenTheSelectorRulesLevelZeroOut) {
    for (const char* selector : {"opencl:gpu", "*:*;!level_zero:*"}) {
        EXPECT_THAT(explain(selector, "SYCL99").errors,
                    testing::AllOf(HasSubstr("there is no SYCL99"), testing::Not(HasSubstr("too old"))))
            << selector;
    }
}

} // namespace
} // namespace fuselab::bench
