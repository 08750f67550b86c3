// `fuselab explain --trace`, on steps that an H100 ran.
#include "bench/system/gzip.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/cli/fuselab_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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
};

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
