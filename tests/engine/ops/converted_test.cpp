// Operations that write the operand of a product themselves. An operand's layout is the back end's own, so it
// is seen through that product.
#include "tests/engine/harness/backend_test.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine {
namespace {

class ConvertedOutput : public BackendTest {
protected:
    /// `write(rig, tokens, output)` appends the operation.
    template <class Write>
    void sweep(std::int64_t width, Write write) {
        for (const std::int64_t tokens : {1, 3, 9, 41}) {
            Rig rig(backend());
            const TensorId weights = rig.matrix(DataType::q8_0, width, 48);
            const TensorId operand =
                rig.result("operand", width, tokens, 0, backend().operand_type(rig[weights], tokens));
            write(rig, tokens, operand);
            const Product product{.weights = weights, .output = rig.result("product", 48, tokens)};
            rig.append(MatMul{.input = operand, .products = std::vector{product}});
            rig.output(product.output);
            expect_reference(rig.sample(), fmt::format("{} tokens:", tokens));
        }
    }
};

TEST_P(ConvertedOutput, OfANorm) {
    for (const auto& shape : {std::pair{576, 576}, {576, 64}, {5120, 5120}}) {
        sweep(shape.first, [&](Rig& rig, std::int64_t tokens, TensorId output) {
            const auto [width, span] = shape;
            const RmsNorm::Add add{rig.floats(width, tokens), rig.result("sum", width, tokens)};
            rig.append(
                RmsNorm{rig.floats(width, tokens), add, span, {usual_epsilon, rig.constant(span)}, output});
            rig.output(add.sum);
        });
    }
}

TEST_P(ConvertedOutput, OfAHadamardTransform) {
    for (const std::int64_t span : {64, 1024}) {
        sweep(3 * span, [&](Rig& rig, std::int64_t tokens, TensorId output) {
            rig.append(Hadamard{.input = rig.floats(3 * span, tokens),
                                .mixing = {span, rig.signs(3 * span)},
                                .output = output,
                                .norm = Norm{usual_epsilon, rig.constant(3 * span)}});
        });
    }
}

TEST_P(ConvertedOutput, OfAttention) {
    for (const std::int64_t head : {64, 256}) {
        sweep(6 * head, [&](Rig& rig, std::int64_t tokens, TensorId output) {
            rig.append(Attention{.query = rig.floats(6 * head, tokens, 2),
                                 .cache = rig.full_cache(DataType::f16, 2 * head, 50),
                                 .position = rig.position(7),
                                 .head_width = head,
                                 .scale = 0.1F,
                                 .output = output,
                                 .gate = rig.floats(6 * head, tokens, 3)});
        });
    }
}

TEST_P(ConvertedOutput, OfTheDeltaRule) {
    constexpr std::int64_t head = 128;
    for (const bool gated : {false, true}) {
        sweep(2 * head, [&](Rig& rig, std::int64_t tokens, TensorId output) {
            std::vector<std::int32_t> slots = {-1, 0, 1, 2};
            slots.resize(1 + std::min<std::int64_t>(tokens, 3));
            DeltaNet op{
                .input = rig.floats(4 * head, tokens),
                .decay = rig.floats(2, tokens),
                .strength = rig.floats(2, tokens),
                .head_width = head,
                .epsilon = usual_epsilon,
                .memory = {rig.recurrent_state(2 * head * head), rig.integers(std::ssize(slots), slots)},
                .output = output,
                .gates = DeltaNet::Gates{rig.constant(2), rig.constant(std::vector{-0.01F, -1.0F})}};
            if (gated) {
                op.gated_norm = {{usual_epsilon, rig.constant(head)}, rig.floats(2 * head, tokens)};
            }
            rig.append(op);
        });
    }
}

FUSELAB_ON_EVERY_BACKEND(ConvertedOutput);

} // namespace
} // namespace fuselab::engine
