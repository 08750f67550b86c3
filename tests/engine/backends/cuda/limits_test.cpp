// What the kernels refuse needs no card to test. What they compute is tested with every other back end's.
#include "engine/backends/cuda/limits.hpp"
#include "engine/graph/builder.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine::cuda {
namespace {

using testing::HasSubstr;
using testing::Optional;

struct ProductShape {
    DataType type = DataType::q4_0;
    std::int64_t width = 256;
    std::int64_t rows = 16;
    std::int64_t tokens = 1;
    std::int64_t experts_used = 0;
};

std::optional<std::string> objection_to_product(const ProductShape& shape) {
    Builder builder(operand_type);
    const bool routed = shape.experts_used > 0;
    const TensorId weights = builder.declare({.type = shape.type,
                                              .width = shape.width,
                                              .rows = shape.rows,
                                              .matrices = routed ? 16 : 1,
                                              .role = Role::weight});
    const TensorId input = builder.input(shape.width, shape.tokens);
    builder.output(
        builder.matmul(weights, input,
                       routed ? std::optional(builder.input(shape.experts_used, shape.tokens, DataType::i32))
                              : std::nullopt));
    const Graph graph = builder.finish();
    return objection(graph, graph.nodes.back().op);
}

TEST(CudaLimits, PromptsGoToTheTensorCoresWhereTheWeightsAllow) {
    EXPECT_EQ(operand_type({.type = DataType::q4_0, .width = 4096}, 8), DataType::q8_1);
    EXPECT_EQ(operand_type({.type = DataType::q4_0, .width = 4096}, 9), DataType::f16);
    EXPECT_EQ(operand_type({.type = DataType::q4_0, .width = 96}, 512), DataType::q8_1);
    EXPECT_EQ(operand_type({.type = DataType::f32, .width = 4096}, 512), DataType::f32);
}

TEST(CudaLimits, AGroupStaysWithinOneFamilyOfKernels) {
    const auto objection_to_q2_beside = [](DataType other) {
        Builder builder(operand_type);
        const auto product = [&](DataType type) {
            const TensorId weights =
                builder.declare({.type = type, .width = 256, .rows = 16, .role = Role::weight});
            return Product{weights, {}, builder.result("product", 16, 1)};
        };
        const std::vector group = {product(DataType::q2_0), product(other)};
        builder.append(MatMul{.input = builder.input(256, 1), .products = group});
        builder.output(group.front().output);
        const Graph graph = builder.finish();
        return objection(graph, graph.nodes.back().op);
    };
    EXPECT_EQ(objection_to_q2_beside(DataType::tq1_0), std::nullopt);
    EXPECT_THAT(objection_to_q2_beside(DataType::q4_0), Optional(HasSubstr("share no kernel")));
}

TEST(CudaLimits, WideRowsOfSeveralTokensAreConvertedOnceAndNotByEveryBlock) {
    const auto objection_to_floats = [](std::int64_t width, std::int64_t tokens) {
        Builder builder(operand_type);
        const Product product{
            builder.declare({.type = DataType::q4_0, .width = width, .rows = 16, .role = Role::weight}),
            {},
            builder.result("product", 16, tokens)};
        builder.append(MatMul{.input = builder.input(width, tokens), .products = std::vector{product}});
        builder.output(product.output);
        const Graph graph = builder.finish();
        return objection(graph, graph.nodes.back().op);
    };
    EXPECT_EQ(objection_to_floats(28'672, 1), std::nullopt);
    EXPECT_EQ(objection_to_floats(4096, 4), std::nullopt);
    EXPECT_THAT(objection_to_floats(14'336, 2), Optional(HasSubstr("to convert once")));
}

TEST(CudaLimits, AColumnMustFitInSharedMemory) {
    EXPECT_EQ(objection_to_product({.width = 53'248}), std::nullopt);
    EXPECT_THAT(objection_to_product({.width = 65'536}), Optional(HasSubstr("at most 53248")));
}

TEST(CudaLimits, ExpertsOffTheTensorCoresMustFitInAGrid) {
    EXPECT_EQ(objection_to_product({.tokens = 8192, .experts_used = 8}), std::nullopt);
    EXPECT_THAT(objection_to_product({.type = DataType::f32, .tokens = 8192, .experts_used = 8}),
                Optional(HasSubstr("at most 65535")));
}

TEST(CudaLimits, AnActivationMustFitA32BitIndex) {
    EXPECT_EQ(objection_to_product({.rows = 128'256, .tokens = 16'384}), std::nullopt);
    EXPECT_THAT(objection_to_product({.rows = 128'256, .tokens = 32'768}),
                Optional(HasSubstr("micro-batch")));
}

} // namespace
} // namespace fuselab::engine::cuda
