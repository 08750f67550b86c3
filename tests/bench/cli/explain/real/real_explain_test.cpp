// `fuselab explain` on conda-forge's llama.cpp, whose CPU back end fuses RMS_NORM with MUL from build 9222.
#include "bench/system/folders.hpp"
#include "tests/bench/cli/fuselab_program.hpp"

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

class ExplainLlama : public FuselabProgram {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(data / "llama-9222") || !std::filesystem::exists(shim)) {
            GTEST_SKIP() << "conda-forge's llama.cpp is not in $FUSELAB_TEST_DATA";
        }
        cache = program_folder().parent_path() / "cache"; // so that each worker is compiled once
    }

    [[nodiscard]] std::string explain(int build, const std::string& flags) const {
        return "explain --patch 'dir:" + (data / "llama-").string() + std::to_string(build) +
               "' -t 1 -dev CPU " + flags;
    }

    /// What became of the pattern at the 9 norms of a model of 4 layers.
    Json hindered_by(const std::string& obstacle, const std::string& flags = "") {
        const Json answer =
            json_of(explain(9222, "-m synth:tiny:q8_0 --pattern RMS_NORM,MUL --env OBSTACLE=" + obstacle +
                                      " --env 'LD_PRELOAD=" + shim.string() + "' " + flags),
                    0);
        const Json& pattern = answer["arms"][0]["patterns"][0];
        EXPECT_EQ(pattern["matched"], 9);
        EXPECT_EQ(pattern["unknown"], 0);
        return pattern;
    }

    static void expect_cause(const Json& pattern, const std::string& reason, int sites,
                             const std::string& proof) {
        ASSERT_EQ(pattern["refused"].size(), 1) << pattern;
        EXPECT_EQ(pattern["fired"], 9 - sites);
        EXPECT_EQ(pattern["refused"][0]["reason"], reason);
        EXPECT_EQ(pattern["refused"][0]["sites"], sites);
        EXPECT_THAT(pattern["refused"][0].value("replay", ""), HasSubstr(proof));
    }

    std::filesystem::path data = environment_value("FUSELAB_TEST_DATA").value_or("/nonexistent");
    std::filesystem::path shim = program_folder() / "libfussy_fusion.so";
};

TEST_F(ExplainLlama, NamesEachPlantedCause) {
    EXPECT_EQ(hindered_by("none")["fired"], 9);
    expect_cause(hindered_by("device"), "no_such_fusion", 9, "in no form");
    expect_cause(hindered_by("exact_alias"), "exact_alias", 1, "with separate buffers");
    expect_cause(hindered_by("second_reader"), "second_reader", 4, "with no second reader");
    // The last layer's second norm and the final one see only the last token.
    expect_cause(hindered_by("columns", "-p 5"), "columns", 7, "at one column");

    const Json overlapping = hindered_by("partial_overlap");
    expect_cause(overlapping, "partial_overlap", 4, "with separate buffers");
    const Json& overlap = overlapping["refused"][0]["overlap"];
    EXPECT_EQ(overlap["output"]["address"], overlap["input"]["address"].get<std::uint64_t>() + 64);
}

TEST_F(ExplainLlama, FindsTheFusionUnaskedInEachKindOfModelAndKeepsItInATrace) {
    for (const std::string flags : {"-m synth:tiny-moe:q8_0 -p 4", "-m synth:tiny-hybrid-moe:q8_0"}) {
        const Json live = json_of(explain(9222, flags + " --save-trace step.gz"), 0);
        const Json& arm = live["arms"][0];
        ASSERT_EQ(arm["patterns"].size(), 1) << arm["patterns"];
        EXPECT_EQ(arm["patterns"][0]["ops"], Json({"RMS_NORM", "MUL"}));
        EXPECT_EQ(arm["patterns"][0]["fired"], arm["patterns"][0]["matched"]);
        EXPECT_TRUE(arm["launches"].is_null());
        EXPECT_TRUE(arm["candidates"][0]["gain_percent"].is_null());
        EXPECT_EQ(json_of("explain --trace step.gz", 0), live);
    }
}

TEST_F(ExplainLlama, AnOldBuildFusesNothing) {
    const Json answer = json_of(explain(5649, "-m synth:tiny:q8_0 --pattern RMS_NORM,MUL"), 0);
    expect_cause(answer["arms"][0]["patterns"][0], "no_such_fusion", 9, "in no form");
}

} // namespace
} // namespace fuselab::bench
