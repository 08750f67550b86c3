// A setting is applied to a real llama.cpp, and checked, or its cell is refused.
#include "engine/formats/gguf/gguf_writer.hpp"
#include "tests/bench/arms/llama_builds/real_builds.hpp"

#include <random>

namespace fuselab::bench {
namespace {

class RealSettings : public OnRealBuilds {
protected:
    /// Of rank 8, for the first layer of synth:tiny.
    [[nodiscard]] std::string adapter() const {
        engine::Metadata metadata;
        metadata.set_text("general.architecture", "llama");
        metadata.set_text("general.type", "adapter");
        metadata.set_text("adapter.type", "lora");
        metadata.set_f32("adapter.lora.alpha", 8);
        const std::vector<engine::TensorInfo> tensors{
            {"blk.0.attn_v.weight.lora_a", engine::DataType::f32, 256, 8},
            {"blk.0.attn_v.weight.lora_b", engine::DataType::f32, 8, 256}};
        engine::GgufWriter writer(folder.path() / "adapter.gguf", metadata, tensors);
        std::mt19937 random(1);
        for (std::size_t index = 0; index < tensors.size(); ++index) {
            std::vector<float> values(2048);
            std::ranges::generate(values, [&] { return std::normal_distribution<float>(0, 0.2F)(random); });
            writer.write(index, std::as_bytes(std::span(values)));
        }
        writer.commit();
        return "adapter.gguf";
    }

    /// The patch is the base with a fault planted in it.
    [[nodiscard]] std::string verdict_with(const std::string& fault, const std::string& flags) const {
        const std::filesystem::path shim = folder.path() / "faults.so";
        if (!exists(shim)) {
            const Captured built = capture({{"c++", "-std=c++20", "-shared", "-fPIC", "-I",
                                             newer + "/include", SETTING_FAULTS, "-o", shim}});
            EXPECT_TRUE(built.exit.succeeded()) << built.errors;
        }
        const Captured result =
            fuselab("check --patch 'dir:" + newer +
                    "' -p 16 -n 4 -t 1 --check-tokens 4 --format json --patch-env FAULT=" + fault +
                    " --patch-env 'LD_PRELOAD=" + shim.string() + "' " + flags);
        const Json run = Json::parse(result.output, nullptr, false);
        return run.is_object() ? run.value("verdict", "") : result.errors;
    }

    [[nodiscard]] Json first_cell(const std::string& build, const std::string& flags, int status) const {
        return json_of("run --patch 'dir:" + build +
                           "' -m synth:tiny:q4_0 -p 0 -n 4 -t 1 --max-blocks 1 --checks none " + flags,
                       status)["cells"][0];
    }
};

TEST_F(RealSettings, AFaultThatShowsOnlyWithAnAdapterIsWrong) {
    EXPECT_EQ(verdict_with("adapter", "-m synth:tiny:q4_0"), "passed");
    EXPECT_EQ(verdict_with("adapter", "-m synth:tiny:q4_0 --lora none," + adapter()), "wrong");
}

TEST_F(RealSettings, AFaultThatShowsOnlyWithOffloadedExpertsIsWrong) {
    EXPECT_EQ(verdict_with("experts", "-m synth:tiny-moe:q4_0 -ncmoe 0"), "passed");
    EXPECT_EQ(verdict_with("experts", "-m synth:tiny-moe:q4_0 -ncmoe 2"), "wrong");
    EXPECT_EQ(verdict_with("experts", "-m synth:tiny-moe:q4_0 -ot exps=CPU"), "wrong");
}

TEST_F(RealSettings, AFaultThatShowsOnlyWithThreeSequencesIsWrong) {
    EXPECT_EQ(verdict_with("none", "-m synth:tiny:q4_0 -npl 3"), "passed");
    EXPECT_EQ(verdict_with("sequences", "-m synth:tiny:q4_0 -npl 3"), "wrong");
}

TEST_F(RealSettings, AForksFlagsReachTheLibraryAndKeepTheChecks) {
    EXPECT_EQ(verdict_with("no_host", "-m synth:tiny:q4_0 --args '-nopo 1'"), "passed");
    EXPECT_EQ(
        verdict_with("no_host", "-m synth:tiny:q4_0 --patch-args '--no-host 1' --base-args '--no-host 0'"),
        "wrong");
}

TEST_F(RealSettings, EachIsTimedOnBothVersions) {
    const std::string flags =
        "-npl 3 -d 8 -mg 0 -nkvo 1 -ot 'ffn_(up|down)=CPU;attn_q=CPU' --lora " + adapter();
    EXPECT_EQ(first_cell(older, flags, 0)["status"], "ok");
    EXPECT_EQ(first_cell(newer, flags + " -fa auto", 0)["status"], "ok");
}

TEST_F(RealSettings, WhatCannotBeAppliedIsRefusedWithItsCause) {
    const auto refusal = [&](const std::string& build, const std::string& flags) {
        const Json cell = first_cell(build, flags, 3);
        EXPECT_EQ(cell["status"], "unsupported") << flags;
        return cell["failures"].dump();
    };
    EXPECT_THAT(refusal(newer, "--set lora=missing.gguf"), testing::HasSubstr("missing.gguf"));
    EXPECT_THAT(refusal(newer, "--set lanes=2"), testing::HasSubstr("no use for lanes"));
    EXPECT_THAT(refusal(newer, "-ot exps=CUDA7"), testing::HasSubstr("no buffer type 'CUDA7'"));
    EXPECT_THAT(refusal(newer, "-npl 2 --driver llama-bench"), testing::HasSubstr("has no -npl"));
    EXPECT_THAT(refusal(older, "-fa auto"), testing::HasSubstr("flash attention"));
    EXPECT_THAT(refusal(older, "-fa auto --driver llama-bench"),
                testing::HasSubstr("flash_attention to auto"));
}

TEST_F(RealSettings, AServedCellTakesThemAndKnowsItsDevice) {
    const Json run =
        json_of("run --patch 'dir:" + newer +
                    "' -m synth:tiny:q4_0 -p 0 -n 4 -t 1 --max-blocks 1 --check-tokens 4 "
                    "--checks server --slots 1 --speculate none -ot ffn_up=CPU -fa auto --lora " +
                    adapter(),
                0);
    ASSERT_EQ(run["cells"].size(), 2U);
    EXPECT_EQ(run["cells"][1]["status"], "ok");
    EXPECT_EQ(run["cells"][1]["devices"], "CPU");
}

} // namespace
} // namespace fuselab::bench
