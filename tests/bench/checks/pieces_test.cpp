// The rules of the comparison by layers, on scripted arms whose final logits differ by rounding alone.
#include "tests/bench/checks/scripted_model.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace fuselab::bench {
namespace {

using PieceRow = std::vector<float>;
using Alteration = std::function<void(PieceRow&, int block, const Step&)>;
using testing::HasSubstr;

class Pieces : public testing::Test {
protected:
    Check logits_with(const Alteration& alteration) {
        patch.alter_piece = alteration;
        ScriptedPair pair(base, patch, {{.generate = 64}});
        pair.cells.front().census = census;
        return check_outputs(pair.pairing(), {.kinds = {CheckKind::logits}, .tokens = 8, .starts = 2})
            .front();
    }

    void give_experts() { base.experts = patch.experts = 8; }

    static void scale(PieceRow& row, float factor) {
        std::ranges::for_each(row, [&](float& value) { value *= factor; });
    }

    /// By about 2%.
    void add_rounding(PieceRow& row) {
        std::ranges::for_each(
            row, [&](float& value) { value += static_cast<float>(random() % 41) / 1000 - 0.02F; });
    }

    static void change_expert(PieceRow& row) { std::ranges::reverse(row); }

    ScriptedArm base{.layers = 12};
    ScriptedArm patch{.alter = [](PieceRow& logits, const Step&) { logits[9] += 0.001F; }, .layers = 12};
    std::optional<Both<Census>> census;
    std::minstd_rand random{1};
};

TEST_F(Pieces, RoundingPassesAndAScaleOfHalfAPercentBeneathItDoesNot) {
    const Check rounded = logits_with([&](PieceRow& row, int, const Step&) { add_rounding(row); });
    EXPECT_EQ(rounded.status, CheckStatus::passed);
    EXPECT_THAT(rounded.summary, testing::StartsWith("changed, within rounding: a layer's error 0.02"));
    EXPECT_EQ(find<std::int64_t>(rounded.figures, "layers"), 12);

    const Check scaled = logits_with([&](PieceRow& row, int, const Step&) {
        add_rounding(row);
        scale(row, 0.995F);
    });
    EXPECT_THAT(scaled.summary, testing::AllOf(HasSubstr("layer 0, attention"), HasSubstr("% too small")));
}

TEST_F(Pieces, AFailureNamesTheFirstLayerTheBatchAndTheSize) {
    const Check check = logits_with([](PieceRow& row, int block, const Step& step) {
        scale(row, block >= 7 && step.batch == 5 ? 1.25F : 1);
    });
    EXPECT_EQ(check.summary, "at batch 5, from position 0: layer 3, feed-forward: error 0.25 (limit 0.08)");
    EXPECT_EQ(find<std::int64_t>(check.figures, "failed_layer"), 3);
}

TEST_F(Pieces, OneRowIsEnoughWithoutExperts) {
    const auto at_the_end = [](const std::function<void(PieceRow&)>& fault) {
        return [=](PieceRow& row, int block, const Step& step) {
            block == 9 && step.position == 63 && step.context == 64 ? fault(row) : void();
        };
    };
    EXPECT_EQ(logits_with(at_the_end(change_expert)).first_difference, 63);
    give_experts();
    EXPECT_EQ(logits_with(at_the_end(change_expert)).status, CheckStatus::passed);
    EXPECT_EQ(logits_with(at_the_end([](PieceRow& row) { scale(row, 0); })).first_difference, 63);
    EXPECT_THAT(logits_with(at_the_end([](PieceRow& row) { row[3] = NAN; })).summary, HasSubstr("NaN"));
}

TEST_F(Pieces, ExpertsMaySwapByChanceAndNotByLayerOrByToken) {
    give_experts();
    const auto swapping = [&](const std::function<bool(int block, const Step&)>& is_due) {
        return logits_with([&](PieceRow& row, int block, const Step& step) {
                   add_rounding(row);
                   is_feed_forward(block) && is_due(block, step) ? change_expert(row) : void();
               })
            .status;
    };
    EXPECT_EQ(swapping([&](int, const Step&) { return random() % 30 == 0; }), CheckStatus::passed);
    EXPECT_EQ(swapping([](int block, const Step&) { return block == 5; }), CheckStatus::failed);
    EXPECT_EQ(swapping([](int, const Step& step) { return step.batch == 7 && step.position == 20; }),
              CheckStatus::failed);
}

TEST_F(Pieces, FinalLogitsDecideAloneOnlyWhereTheArmsCannotBeCutAlike) {
    patch.alter = [](PieceRow& logits, const Step&) { scale(logits, 1.2F); };
    EXPECT_EQ(logits_with({}).status, CheckStatus::passed);
    patch.layers = 11;
    EXPECT_THAT(logits_with({}).summary,
                testing::AllOf(HasSubstr("typical error 0.2"), HasSubstr("not compared by layers")));
    patch.layers = 0;
    EXPECT_EQ(logits_with({}).status, CheckStatus::failed);

    patch = {.alter = [](PieceRow& logits, const Step&) { std::ranges::reverse(logits); }, .layers = 12};
    EXPECT_EQ(logits_with({}).status, CheckStatus::failed);
}

TEST_F(Pieces, WithNoRoomForThemALargeDifferenceIsLeftUndecided) {
    for (ScriptedArm* arm : {&patch, &base}) {
        arm->has_room_for_cuts = false;
        patch.alter = [](PieceRow& logits, const Step&) { scale(logits, 1.01F); };
        EXPECT_EQ(logits_with({}).status, CheckStatus::passed);
        patch.alter = [](PieceRow& logits, const Step&) { scale(logits, 1.2F); };
        EXPECT_TRUE(is_missing(logits_with({})));
        patch.alter = [](PieceRow& logits, const Step&) { std::ranges::reverse(logits); };
        EXPECT_TRUE(shows_wrong(logits_with({})));
    }
}

TEST_F(Pieces, AKernelThatWasTimedAndNeverRanBetweenCutsIsReported) {
    census = {{"worker", 1, {{"add", 4}}}, {"worker", 1, {{"add", 1}, {"add_norm", 2}, {"whole_layers", 1}}}};
    patch.launches_when_cut = {{"add_norm", 5}};
    EXPECT_EQ(find(logits_with({}).figures, figure::kernels_left_out), "whole_layers");
    patch.launches_when_cut["whole_layers"] = 1;
    EXPECT_EQ(find(logits_with({}).figures, figure::kernels_left_out), std::nullopt);
}

} // namespace
} // namespace fuselab::bench
