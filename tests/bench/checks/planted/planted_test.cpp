// The default checks catch bugs planted in the real engine, and pass its honest fusions.
#include "bench/checks/tolerance.hpp"
#include "bench/system/files.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/bench/checks/real_arms.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

using enum CheckStatus;

class PlantedBug : public testing::Test {
protected:
    std::map<std::string, Check> checks_of(const Arm& patch, const CheckOptions& options = {}) {
        return check_arms(engine_arm("none"), patch,
                          engine::cached_synthetic_model("synth:tiny:q4_0", folder_.path()), options);
    }

private:
    ScratchFolder folder_;
};

TEST_F(PlantedBug, NoneLetsEveryFusionPass) {
    for (const Arm& patch : {engine_arm("default"), planted_arm("none")}) {
        auto checks = checks_of(patch);
        EXPECT_EQ(checks.size(), 3);
        EXPECT_EQ(checks["tokens"].status, passed) << checks["tokens"].summary;
        EXPECT_EQ(checks["logits"].status, passed) << checks["logits"].summary;
    }
}

TEST_F(PlantedBug, AWrongEpsilon) {
    EXPECT_EQ(checks_of(planted_arm("epsilon", "1e-2"))["logits"].status, failed);
}

TEST_F(PlantedBug, ASmallFaultInAFusionThatSpansTwoBlocks) {
    const Check logits = checks_of(planted_arm("fused", "3e-5"), {.kinds = {CheckKind::logits}})["logits"];
    EXPECT_LT(find<double>(logits.figures, "typical_error"), one_engine_tolerance.typical_error);
    EXPECT_EQ(logits.status, failed);
    EXPECT_EQ(find<std::int64_t>(logits.figures, "failed_layer"), 0) << logits.summary;
}

TEST_F(PlantedBug, AReadOfAnElidedNode) {
    EXPECT_EQ(checks_of(planted_arm("elided"))["logits"].status, failed);
}

TEST_F(PlantedBug, AStaleSharedActivation) {
    EXPECT_EQ(checks_of(planted_arm("stale"))["logits"].status, failed);
}

TEST_F(PlantedBug, WrongOnlyAtBatchFour) {
    auto checks = checks_of(planted_arm("batch", "4"));
    EXPECT_EQ(checks["logits"].status, failed);
    EXPECT_EQ(find<std::int64_t>(checks["logits"].figures, "failed_batch"), 4);
}

TEST_F(PlantedBug, WrongOnlyFromToken300NeedsALongerCheck) {
    EXPECT_EQ(checks_of(planted_arm("late", "300"))["logits"].status, passed);
    auto checks = checks_of(planted_arm("late", "300"), {.tokens = 320});
    EXPECT_EQ(checks["tokens"].status, failed);
    EXPECT_EQ(checks["logits"].first_difference, 300);
}

TEST_F(PlantedBug, AnAbortAtExit) {
    auto checks = checks_of(planted_arm("abort"));
    EXPECT_EQ(checks["logits"].status, passed);
    EXPECT_EQ(checks["exit"].status, failed);
}

} // namespace
} // namespace fuselab::bench
