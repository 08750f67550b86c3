// `fuselab explain --trace`, on steps that llama.cpp 34af94cd9 ran on an H100 or an H200.
#include "bench/system/gzip.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/cli/fuselab_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace fuselab::bench {
namespace {

class ExplainTrace : public FuselabProgram {
protected:
    /// "80 of 176, view_between 96", or "none".
    static std::string reading(const Json& arm, const std::string& ops) {
        for (const Json& pattern : arm["patterns"]) {
            if (fmt::format("{}", fmt::join(pattern["ops"].get<std::vector<std::string>>(), ",")) == ops) {
                std::string text = pattern["fired"].dump() + " of " + pattern["matched"].dump();
                for (const Json& refusal : pattern["refused"]) {
                    text += ", " + refusal["reason"].get<std::string>() + " " + refusal["sites"].dump();
                }
                return text;
            }
        }
        return "none";
    }

    static std::string path_of(const std::string& name) {
        return SOURCE_FOLDER "/tests/bench/cli/explain/traces/" + name + ".jsonl.gz";
    }
    static std::string explain(const std::string& name) { return "explain --trace '" + path_of(name) + "' "; }

    /// Its kernels without their template arguments, as in "quantize_q8_1+mul_mat_vec_q", for each kind of
    /// group.
    static std::set<std::string> kernels_for(const Json& arm, const std::vector<std::string>& ops) {
        std::set<std::string> found;
        for (const Json& group : arm["groups"]) {
            std::vector<std::string> kernels = group["kernels"];
            for (std::string& kernel : kernels) {
                kernel.resize(std::min(kernel.size(), kernel.find('<')));
            }
            if (group["ops"] == ops) {
                found.insert(fmt::format("{}", fmt::join(kernels, "+")));
            }
        }
        return found;
    }
};

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(ExplainTrace, PlacesEveryNodeAndEveryLaunchOnOneScreen) {
    for (const char* name : {"dense-4", "experts-f16-512", "hybrid-1", "hybrid-512", "hybrid-unfused-1"}) {
        const std::string screen = fuselab(explain(name)).output;
        EXPECT_THAT(screen, HasSubstr(" launches, all placed; 1 more on the host. ")) << name;
        EXPECT_LE(std::ranges::count(screen, '\n'), 40) << screen;
        for (const std::string_view line : split(screen, "\n")) {
            EXPECT_LE(line.size(), 132) << line;
        }
    }
}

TEST_F(ExplainTrace, KeepsANodesOwnLaunchesTogether) {
    const Json dense = json_of(explain("dense-4"), 0)["arms"][0];
    EXPECT_THAT(kernels_for(dense, {"FLASH_ATTN_EXT"}),
                ElementsAre("flash_attn_ext_f16+flash_attn_stream_k_fixup_uniform"));
    EXPECT_THAT(kernels_for(dense, {"MUL_MAT"}), ElementsAre("quantize_q8_1+mul_mat_vec_q"));
    EXPECT_THAT(kernels_for(dense, {"ROPE", "SET_ROWS"}), ElementsAre("rope_norm"));
    EXPECT_THAT(kernels_for(json_of(explain("experts-f16-512"), 0)["arms"][0], {"SOFT_MAX"}),
                ElementsAre("soft_max_f32"));
}

TEST_F(ExplainTrace, ConfirmsCausesByTheReplaysThatItHolds) {
    const Json dense = json_of(explain("dense-4"), 0)["arms"][0];
    EXPECT_EQ(reading(dense, "MUL_MAT,SWIGLU"), "1 of 6, columns 5"); // the last layer works on one token
    const std::string screen = fuselab(explain("hybrid-1")).output;
    EXPECT_THAT(screen, HasSubstr("confirmed: fires without the view"));
    EXPECT_THAT(screen, HasSubstr("a RESHAPE lies between, after linear_attn_out-0"));
    EXPECT_THAT(fuselab(explain("hybrid-unfused-1") + "--pattern rms_norm,mul").output,
                HasSubstr("fires in no form"));
    EXPECT_THAT(fuselab(explain("hybrid-1") + "--pattern RMS_NROM,MUL").output,
                HasSubstr("did you mean RMS_NORM?"));
}

TEST_F(ExplainTrace, ComparesTwoAndReadsBackWhatItSaves) {
    const Json both = json_of(
        explain("hybrid-unfused-1") + "--trace '" + path_of("hybrid-1") + "' --save-trace two.jsonl", 0);
    EXPECT_GT(both["arms"][1]["predicted_gain_percent"][0], 1);
    EXPECT_EQ(json_of("explain --trace two.jsonl", 0), both);
    EXPECT_THAT(fuselab("explain --trace two.jsonl").output,
                testing::ContainsRegex("RMS_NORM, MUL +0 → 14 "));
}

TEST_F(ExplainTrace, WithNoLaunchesTheGraphStillGivesCausesAndCandidates) {
    const std::string whole = from_gzip(read_file(path_of("hybrid-1")), 1U << 24U);
    const std::size_t start = whole.find('\n') + 1;
    write_file(folder.path() / "graph.jsonl", whole.substr(start, whole.find("{\"kernel\"") - start));
    const Json arm = json_of("explain --trace graph.jsonl --pattern MUL_MAT,ADD", 0)["arms"][0];
    EXPECT_EQ(reading(arm, "MUL_MAT,ADD"), "null of 7, view_between 6");
    EXPECT_GT(arm["candidates"][0]["launches_saved"], 0);
    EXPECT_TRUE(arm["candidates"][0]["gain_percent"].is_null());
}

TEST_F(ExplainTrace, ListsAndDrawsALayer) {
    EXPECT_THAT(fuselab(explain("dense-4") + "--layer 2").output,
                testing::ContainsRegex("RMS_NORM, MUL +ffn_norm-2 "));
    EXPECT_THAT(fuselab(explain("dense-4") + "--layer 2 --graphviz -").output,
                testing::AllOf(testing::StartsWith("digraph"), HasSubstr("MUL\\nffn_norm-2"),
                               HasSubstr("rope_norm")));
    expect_refusal(explain("dense-4") + "--layer 6", "layers 0 to 5");
}

TEST_F(ExplainTrace, RefusesWhatIsNoWholeTrace) {
    const std::string packed = read_file(path_of("dense-4"));
    write_file(folder.path() / "cut.gz", packed.substr(0, packed.size() / 2));
    expect_refusal("explain --trace cut.gz", "cut.gz is no whole trace: its gzip data is cut off");
    write_file(folder.path() / "cut.jsonl", from_gzip(packed, 1U << 24U).substr(0, 5000));
    expect_refusal("explain --trace cut.jsonl", "it is cut off or damaged");
    write_file(folder.path() / "empty", "");
    expect_refusal("explain --trace empty", "it holds no graph");
    expect_refusal("explain --trace absent", "absent");
    expect_refusal(explain("dense-4") + "-p 8", "leave out the arms and their settings");
    expect_refusal(explain("dense-4") + "--fusions none", "are for the engine");
    expect_refusal("explain --pattern ADD,MUL", "name a build");
}

/// One step each of a Qwen3.5 27B, which are too large to keep in the project.
class ExplainLargeTrace : public ExplainTrace {
protected:
    void SetUp() override {
        if (!std::filesystem::exists(traces)) {
            GTEST_SKIP() << "no large traces in " << traces << "; FUSELAB_TRACES names another folder";
        }
    }

    Json arm_of(const std::string& name) {
        return json_of(fmt::format("explain --trace '{}/27b-{}.jsonl.gz' --pattern ADD,RMS_NORM,MUL "
                                   "--pattern MUL_MAT,SWIGLU --pattern MUL_MAT,ADD",
                                   traces, name),
                       0)["arms"][0];
    }

    std::string traces = environment_value("FUSELAB_TRACES").value_or(SOURCE_FOLDER "/../shared/traces");
};

TEST_F(ExplainLargeTrace, AtOneToken) {
    const Json arm = arm_of("fused-1");
    EXPECT_EQ(arm["launches"], 1812);
    EXPECT_EQ(arm["uncertain_nodes"], 0);
    EXPECT_EQ(reading(arm, "RMS_NORM,MUL"), "209 of 209");
    EXPECT_EQ(reading(arm, "SSM_CONV,SILU"), "48 of 48");
    EXPECT_EQ(reading(arm, "MUL_MAT,SWIGLU"), "64 of 64");
    EXPECT_EQ(reading(arm, "MUL_MAT,ADD"), "80 of 176, view_between 96");
    EXPECT_EQ(arm["patterns"][2]["refused"][0]["example"], "linear_attn_out-0");
    EXPECT_EQ(reading(arm, "ADD,RMS_NORM,MUL"), "0 of 128, no_such_fusion 128");
    EXPECT_EQ(arm["products"], 497);
    EXPECT_EQ(arm["activations"], 257);
    EXPECT_EQ(arm["conversions"], 433);
}

TEST_F(ExplainLargeTrace, AtFourTokens) {
    const Json arm = arm_of("fused-4");
    EXPECT_EQ(arm["uncertain_nodes"], 0);
    EXPECT_EQ(reading(arm, "RMS_NORM,MUL"), "209 of 209");
    EXPECT_EQ(reading(arm, "SSM_CONV,SILU"), "48 of 48");
    EXPECT_EQ(reading(arm, "MUL_MAT,SWIGLU"), "0 of 64, columns 64");
    EXPECT_EQ(reading(arm, "MUL_MAT,ADD"), "0 of 176, view_between 96, columns 80");
    EXPECT_EQ(reading(arm, "ADD,RMS_NORM,MUL"), "0 of 128, no_such_fusion 128");
}

TEST_F(ExplainLargeTrace, UnfusedHasNoFusionAndDoubtsOnlyTheCopiesThatWereNotRecorded) {
    const Json arm = arm_of("unfused-1");
    EXPECT_EQ(arm["uncertain_nodes"], 48);
    for (const Json& group : arm["groups"]) {
        EXPECT_EQ(group["ops"].size(), 1) << group;
        EXPECT_TRUE(group["basis"] != "uncertain" || group["ops"][0] == "CPY") << group;
    }
}

} // namespace
} // namespace fuselab::bench
