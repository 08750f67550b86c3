// Files that store one model in two ways must give the same logits. The twins are made here, from the
// formats' definitions and with none of the engine's code.
#include "tests/engine/runtime/model_test.hpp"
#include "tests/engine/support/edited_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace fuselab::engine {
namespace {

using enum SyntheticArchitecture;

/// Row w becomes R(s * w), so that its product with R(s * x) is that of w with x.
void fold_row(std::span<float> row, std::span<const double> signs, std::size_t span) {
    for (std::size_t i = 0; i < row.size(); ++i) {
        row[i] *= static_cast<float>(signs[i] / std::sqrt(static_cast<double>(span)));
    }
    for (std::size_t bit = 1; bit < span; bit *= 2) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            if ((i & bit) == 0) {
                const float low = row[i];
                row[i] = low + row[i | bit];
                row[i | bit] = low - row[i | bit];
            }
        }
    }
}

/// Head i moves to (i mod K) V / K + i / K.
void group_heads(std::span<float> row, const ModelShape& shape) {
    const std::vector<float> tiled(row.begin(), row.end());
    const std::size_t keys = shape.delta_key_heads;
    const std::size_t head = ModelShape::delta_head_width;
    for (std::size_t i = 0; i < shape.delta_value_heads; ++i) {
        std::copy_n(&tiled[i * head], head,
                    &row[(i % keys * shape.delta_value_heads / keys + i / keys) * head]);
    }
}

void fold(EditedModel& model, const ModelShape& shape) {
    const std::vector<double> all_signs = *model.metadata.numbers("prism.hadamard.sign_values");
    const std::vector<double> widths = *model.metadata.numbers("prism.hadamard.sign_widths");
    std::vector<std::string> names = *model.metadata.texts("prism.hadamard.weight_names");
    names.emplace_back("token_embd.weight");
    for (const std::string& name : names) {
        auto& [info, values] = model.entries.at(name);
        const auto first = static_cast<std::size_t>(
            std::accumulate(widths.begin(), std::ranges::find(widths, static_cast<double>(info.width)), 0.0));
        for (std::int64_t r = 0; r < info.rows * info.matrices; ++r) {
            const std::span<float> row = std::span(values).subspan(r * info.width, info.width);
            if (name.ends_with("ssm_out.weight")) {
                group_heads(row, shape);
            }
            fold_row(row, std::span(all_signs).subspan(first), shape.folded_span);
        }
    }
}

class Twins : public ModelTest {
protected:
    void SetUp() override {
        ModelTest::SetUp();
        if (!GetParam().runs_every_op) {
            GTEST_SKIP() << "the back end runs only quantized models";
        }
    }

    /// The logits, and then the drafts.
    [[nodiscard]] std::pair<Values, std::vector<Token>> results(int devices = 1) const {
        Session session =
            open({.layout = {.context = 32, .split = {SplitMode::tensor}, .draft_depth = 3}}, devices);
        const Values logits = logits_of(session, some_tokens(14), 11);
        const std::span<const Token> drafts = session.draft(1, 3);
        return {logits, {drafts.begin(), drafts.end()}};
    }

    void expect_results(const std::pair<Values, std::vector<Token>>& expected) const {
        for (const int devices : {1, 2}) {
            const auto [logits, drafts] = results(devices);
            EXPECT_EQ(difference(logits, expected.first, 300, tolerance::float_model), std::nullopt);
            EXPECT_EQ(drafts, expected.second);
        }
    }
};

TEST_P(Twins, AHadamardTransformFoldedIntoTheWeightsChangesNothing) {
    for (const bool tied : {false, true}) {
        SyntheticModel model = small_model(qwen35, DataType::f32);
        model.shape.tied_embeddings = tied;
        make(model);
        const auto expected = results();
        model.shape.folded_span = 128;
        make(model);
        EXPECT_NE(difference(results().first, expected.first, 300, 0.1), std::nullopt);
        EditedModel folded(path());
        fold(folded, model.shape);
        folded.write(path());
        expect_results(expected);
    }
}

TEST_P(Twins, GateAndUpMayBeOneTensor) {
    SyntheticModel model = small_model(qwen35moe, DataType::f32, true);
    model.shape.merged_gate_up = true;
    make(model);
    EditedModel parted(path());
    for (std::uint32_t layer = 0; layer <= model.shape.layers; ++layer) {
        const std::string prefix = "blk." + std::to_string(layer);
        const auto merged = parted.entries.extract(prefix + ".ffn_gate_up_exps.weight").mapped();
        const std::int64_t half = merged.info.width * merged.info.rows / 2;
        for (std::int64_t piece = 0; piece < 2 * merged.info.matrices; ++piece) {
            const std::string name =
                prefix + (piece % 2 == 0 ? ".ffn_gate_exps.weight" : ".ffn_up_exps.weight");
            auto& [info, values] = parted.entries[name];
            info = {name, DataType::f32, merged.info.width, merged.info.rows / 2, merged.info.matrices};
            std::copy_n(&merged.values[piece * half], half, std::back_inserter(values));
        }
    }
    const auto expected = results();
    parted.write(path());
    expect_results(expected);
}

FUSELAB_ON_EVERY_BACKEND(Twins);

} // namespace
} // namespace fuselab::engine
