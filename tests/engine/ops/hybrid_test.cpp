// The operations of hybrid models against the reference. A state's layout is the back end's own, so it is
// seen only through the operations that go on from it.
#include "tests/engine/harness/backend_test.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace fuselab::engine {
namespace {

class HybridOp : public BackendTest {};

constexpr std::int64_t delta_head = 128;

/// One layer's weights and states, to go through with several batches.
struct DeltaLayer {
    struct Parts {
        bool convolution = false;
        bool gates = false;
        bool gated_norm = false;
    };

    DeltaLayer(const Backend& backend, std::int64_t key_heads, std::int64_t value_heads, Parts fused,
               Sharing sharing = Sharing::tiled)
        : rig(backend),
          heads(value_heads),
          channels((2 * key_heads + heads) * delta_head),
          op{.head_width = delta_head,
             .key_heads = key_heads,
             .sharing = sharing,
             .epsilon = 1e-6F,
             .memory = {rig.recurrent_state(heads * delta_head * delta_head)}} {
        if (fused.convolution) {
            op.convolution = {rig.matrix(DataType::f32, 4, channels), {rig.recurrent_state(3 * channels)}};
        }
        if (fused.gates) {
            op.gates = {rig.constant(heads), rig.constant(rates())};
        }
        if (fused.gated_norm) {
            op.gated_norm = {.norm = {1e-6F, rig.constant(delta_head)}};
        }
    }

    /// From a head that forgets almost nothing to one that forgets almost all.
    [[nodiscard]] std::vector<float> rates() const {
        std::vector<float> values(heads);
        for (std::int64_t i = 0; i < heads; ++i) {
            values[i] = -0.001F * std::pow(8000.0F, static_cast<float>(i) / static_cast<float>(heads - 1));
        }
        return values;
    }

    void advance(std::int64_t tokens, const std::vector<std::int32_t>& slots) {
        op.input = rig.floats(channels, tokens);
        op.decay = rig.floats(heads, tokens);
        op.strength = rig.floats(heads, tokens, 3);
        if (!op.gates) {
            op.decay = rig.mul(rig.apply(op.decay, {Function::softplus}), rig.constant(rates()));
            op.strength = rig.sigmoid(op.strength);
        }
        op.memory.slots = rig.integers(std::ssize(slots), slots);
        if (op.convolution) {
            op.convolution->history.slots = op.memory.slots;
        }
        if (op.gated_norm) {
            op.gated_norm->gate = rig.floats(heads * delta_head, tokens, 2);
        }
        rig.output(rig.delta_net(op));
    }

    Rig rig;
    std::int64_t heads;
    std::int64_t channels;
    DeltaNet op;
};

constexpr DeltaLayer::Parts every_part{true, true, true};

TEST_P(HybridOp, ConvolveGoesOnFromAnySnapshot) {
    for (const std::int64_t channels : {128, 640}) {
        for (const std::int64_t tokens : {1, 2, 8, 9, 66}) {
            Rig rig(backend());
            const TensorId taps = rig.matrix(DataType::f32, 4, channels);
            const TensorId state = rig.recurrent_state(3 * channels);
            const auto advance = [&](std::int64_t rows, const std::vector<std::int32_t>& slots) {
                const Recurrence history{state, rig.integers(std::ssize(slots), slots)};
                rig.output(rig.convolve(rig.floats(channels, rows), {taps, history}));
            };
            advance(tokens, {-1, 3});
            advance(4, {3, 0, 5, 1, 9});
            advance(tokens, {0, 2});
            advance(tokens + 2, {2, 4, 6, 7});
            advance(3, {4, 8});
            advance(3, {9, 8});
            expect_reference(rig.sample());
        }
    }
}

TEST_P(HybridOp, DeltaNetAcrossTheEndsOfChunks) {
    for (const DeltaLayer::Parts parts : {DeltaLayer::Parts{}, every_part}) {
        for (const std::int64_t tokens : {1, 2, 8, 9, 63, 64, 65, 200}) {
            DeltaLayer layer(backend(), 2, 4, parts);
            layer.advance(tokens, {-1, 1});
            layer.advance(tokens, {1, 0});
            layer.advance(1, {0, 1});
            expect_reference(layer.rig.sample(), fmt::format("{} tokens:", tokens));
        }
    }
}

TEST_P(HybridOp, DeltaNetGoesOnFromAnySnapshot) {
    for (const DeltaLayer::Parts parts : {DeltaLayer::Parts{}, every_part}) {
        for (const auto& [tokens, kept] : {std::pair{2, 2}, {4, 4}, {8, 8}, {7, 3}, {67, 5}}) {
            DeltaLayer layer(backend(), 1, 2, parts);
            layer.advance(5, {-1, 0});
            std::vector<std::int32_t> slots(1 + kept);
            std::iota(slots.begin(), slots.end(), 0);
            layer.advance(tokens, slots);
            for (const std::int32_t slot : slots) {
                layer.advance(2, {slot, 9});
            }
            expect_reference(layer.rig.sample(), fmt::format("{} of {} tokens kept:", kept, tokens));
        }
    }
}

TEST_P(HybridOp, DeltaNetWithEachPartAndSharingOfHeads) {
    for (int parts = 0; parts < 8; ++parts) {
        for (const Sharing sharing : {Sharing::tiled, Sharing::grouped}) {
            DeltaLayer layer(backend(), 2, 6, {parts % 2 == 1, parts / 2 % 2 == 1, parts / 4 == 1}, sharing);
            layer.advance(11, {-1, 2});
            layer.advance(1, {2, 1});
            layer.advance(3, {1, 2});
            expect_reference(layer.rig.sample());
        }
    }
}

TEST_P(HybridOp, Hadamard) {
    for (const std::int64_t span : {32, 64, 128, 256, 1024}) {
        for (const std::int64_t rows : {1, 9}) {
            Rig rig(backend());
            rig.observe(rig.hadamard(rig.scratch(3 * span, rows), span));
            const Hadamard op{.input = rig.floats(3 * span, rows),
                              .mixing = {span, rig.signs(3 * span)},
                              .output = rig.result("mixed", 3 * span, rows),
                              .norm = Norm{usual_epsilon, rig.constant(3 * span)}};
            rig.append(op);
            rig.output(op.output);
            expect_reference(rig.sample());
        }
    }
}

TEST_P(HybridOp, ArgMaxTakesTheLowerIndexAmongEquals) {
    for (const std::int64_t width : {1, 33, 248'320}) {
        Rig rig(backend());
        rig.output(rig.arg_max(rig.floats(width, 4)));
        std::vector<float> values(width, -2);
        values[width / 2] = values[width - 1] = -1;
        rig.output(rig.arg_max(rig.floats(width, values)));
        expect_reference(rig.sample());
    }
}

TEST_P(HybridOp, SumRowsWithASharedTerm) {
    for (const std::int64_t tokens : {1, 4, 33}) {
        Rig rig(backend());
        const SumRows op{.input = rig.floats(576, 8 * tokens),
                         .weights = rig.floats(1, 8 * tokens),
                         .addend = rig.scratch(576, tokens),
                         .output = rig.result("sum", 576, tokens),
                         .shared = SumRows::Shared{rig.floats(576, tokens), rig.floats(1, tokens, 3)}};
        rig.append(op);
        rig.observe(op.output);
        expect_reference(rig.sample());
    }
}

TEST_P(HybridOp, Experts) {
    cuda_may_refuse("at most 8 tokens in a block of experts");
    for (const std::int64_t tokens : {1, 2, 4, 8, 9}) {
        for (const bool whole : {false, true}) {
            Rig rig(backend());
            const auto matrices = [&](DataType type, std::int64_t count) {
                return FeedForward{rig.matrix(type, 512, 256, count), rig.matrix(type, 512, 256, count),
                                   rig.matrix(type, 256, 512, count)};
            };
            Experts op{.input = rig.floats(512, tokens),
                       .logits = rig.floats(12, tokens, 3),
                       .chosen = 4,
                       .stacks = matrices(DataType::q4_0, 12),
                       .output = rig.result("mixture", 512, tokens)};
            if (whole) {
                op.norm = Norm{usual_epsilon, rig.constant(512)};
                op.shared = {matrices(tokens == 2 ? DataType::q8_0 : DataType::q4_0, 1),
                             rig.floats(1, tokens, 3)};
                op.addend = op.input;
            }
            rig.append(op);
            rig.output(op.output);
            expect_reference(rig.sample());
        }
    }
}

TEST_P(HybridOp, ManyExpertsOfOddShapes) {
    struct Case {
        std::int64_t experts, chosen, width, hidden, shared_hidden;
    };
    for (const Case& shape :
         {Case{256, 8, 96, 32, 160}, Case{300, 13, 64, 64, 0}, Case{3, 3, 2304, 544, 32}}) {
        Rig rig(backend());
        const auto matrices = [&](std::int64_t hidden, std::int64_t count) {
            return FeedForward{rig.matrix(DataType::q4_0, shape.width, hidden, count),
                               rig.matrix(DataType::q8_0, shape.width, hidden, count),
                               rig.matrix(DataType::q8_0, hidden, shape.width, count)};
        };
        Experts op{.input = rig.floats(shape.width, 2),
                   .logits = rig.floats(shape.experts, 2, 3),
                   .chosen = shape.chosen,
                   .renormalise = shape.shared_hidden > 0,
                   .stacks = matrices(shape.hidden, shape.experts),
                   .output = rig.result("mixture", shape.width, 2)};
        if (shape.shared_hidden > 0) {
            op.shared = {matrices(shape.shared_hidden, 1), rig.floats(1, 2, 3)};
        }
        rig.append(op);
        rig.output(op.output);
        expect_reference(rig.sample());
    }
}

TEST_P(HybridOp, GatedAttentionOverAMixedCache) {
    constexpr std::int64_t head = 256;
    for (const DataType type : {DataType::f16, DataType::q8_0, DataType::q4_0}) {
        for (const std::int64_t tokens : {1, 4, 70}) {
            Rig rig(backend());
            const KvCache cache = rig.full_cache(type, 2 * head, 120);
            const TensorId position = rig.position(41);
            const Projections fresh{.query = rig.floats(12 * head, tokens),
                                    .key = rig.floats(2 * head, tokens),
                                    .value = rig.floats(2 * head, tokens),
                                    .query_norm = Norm{usual_epsilon, rig.constant(head)},
                                    .key_norm = Norm{usual_epsilon, rig.constant(head)},
                                    .rotation = rig.rotation(position, head, Pairing::halves, 32),
                                    .key_mixing = is_quantized(type) ? head : 1,
                                    .value_mixing = is_quantized(type) ? 64 : 1};
            Attention op{.query = fresh,
                         .cache = cache,
                         .position = position,
                         .head_width = head,
                         .scale = 0.0625F,
                         .output = rig.result("attended", 12 * head, tokens),
                         .output_mixing = fresh.value_mixing,
                         .gate = rig.floats(12 * head, tokens, 3)};
            if (tokens > 1) {
                op.query = rig.result("query", 12 * head, tokens);
                rig.append(RopeStore{fresh, cache, std::get<TensorId>(op.query)});
            }
            rig.append(op);
            rig.output(op.output);
            expect_reference(rig.sample());
        }
    }
}

TEST_P(HybridOp, ProductOfAMixedInput) {
    cuda_may_refuse("no Hadamard transform of its own");
    for (const std::int64_t tokens : {1, 4, 8}) {
        Rig apart(backend());
        const TensorId mixed = apart.hadamard(apart.floats(3072, tokens), 1024);
        apart.output(apart.matmul(apart.matrix(DataType::q4_0, 3072, 48), mixed));
        expect_reference(apart.sample());

        Rig rig(backend());
        const Product product{.weights = rig.matrix(DataType::q4_0, 3072, 48),
                              .output = rig.result("product", 48, tokens)};
        rig.append(MatMul{.input = rig.floats(3072, tokens),
                          .norm = Norm{usual_epsilon, rig.constant(3072)},
                          .products = std::vector{product},
                          .mixing = Mixing{1024, rig.signs(3072)}});
        rig.output(product.output);
        expect_reference(rig.sample());
    }
}

FUSELAB_ON_EVERY_BACKEND(HybridOp);

} // namespace
} // namespace fuselab::engine
