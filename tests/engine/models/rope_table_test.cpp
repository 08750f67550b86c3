#include "engine/models/file/rope_table.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace fuselab::engine {
namespace {

using testing::FloatEq;
using testing::Pointwise;

const Hyperparameters four_pairs{.architecture = "llama", .rotated_width = 8};

TEST(RopeTable, FallsByPowersOfTheBaseAndThenByEachScale) {
    Metadata metadata;
    EXPECT_THAT(read_rope_table(metadata, four_pairs, {}).frequencies,
                Pointwise(FloatEq(), {1.0, 0.1, 0.01, 0.001}));
    EXPECT_THAT(read_rope_table(metadata, four_pairs, std::vector{1.0F, 1.0F, 2.0F, 8.0F}).frequencies,
                Pointwise(FloatEq(), {1.0, 0.1, 0.005, 0.000125}));
    metadata.set_f32("llama.rope.scale_linear", 2); // the older key
    EXPECT_FLOAT_EQ(read_rope_table(metadata, four_pairs, {}).frequencies[1], 0.05F);
    metadata.set_f32("llama.rope.scaling.factor", 4);
    EXPECT_FLOAT_EQ(read_rope_table(metadata, four_pairs, {}).frequencies[1], 0.025F);
    metadata.set_text("llama.rope.scaling.type", "none");
    EXPECT_FLOAT_EQ(read_rope_table(metadata, four_pairs, {}).frequencies[1], 0.1F);
}

// In 4096 positions the pairs turn 652, 65, 6.5 and 0.65 times, so the ramp runs from the second to the
// fourth.
TEST(RopeTable, YarnSlowsOnlyThePairsThatTurnRarely) {
    Metadata metadata;
    metadata.set_text("llama.rope.scaling.type", "yarn");
    metadata.set_f32("llama.rope.scaling.factor", 4);
    metadata.set_u32("llama.rope.scaling.original_context_length", 4096);
    const RopeTable table = read_rope_table(metadata, four_pairs, {});
    EXPECT_THAT(table.frequencies, Pointwise(FloatEq(), {1.0, 0.1, 0.00625, 0.00025}));
    EXPECT_FLOAT_EQ(table.magnitude, 1 + 0.1F * std::log(4.0F));
}

} // namespace
} // namespace fuselab::engine
