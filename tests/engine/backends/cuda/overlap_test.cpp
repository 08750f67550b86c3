// A wrong answer here is a race on the card, which a test of the kernels would see only now and then.
#include "engine/backends/cuda/limits.hpp"
#include "engine/backends/cuda/overlap.hpp"
#include "engine/graph/builder.hpp"
#include "engine/graph/products.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

using testing::ElementsAre;

class CudaOverlap : public testing::Test {
protected:
    static constexpr std::int64_t width = 256;

    TensorId weights(DataType type = DataType::q4_0, std::int64_t matrices = 1, int device = 0) {
        return builder_.declare({.type = type,
                                 .width = width,
                                 .rows = width,
                                 .matrices = matrices,
                                 .role = Role::weight,
                                 .device = device});
    }

    TensorId chosen_experts() { return builder_.input(2, 1, DataType::i32); }

    TensorId through_experts(TensorId x, TensorId experts) {
        return builder_.matmul(weights(DataType::q4_0, 8), x, experts);
    }

    /// The nodes of one kind in the graph that ends in `result`.
    template <class Kind = MatMul>
    std::vector<Node*> finish(TensorId result) {
        builder_.output(result);
        graph_ = builder_.finish();
        std::vector<Node*> found;
        for (Node& node : graph_.nodes) {
            if (std::holds_alternative<Kind>(node.op)) {
                found.push_back(&node);
            }
        }
        return found;
    }

    [[nodiscard]] const MatMul* looks_ahead_from(const Node* node) const {
        return overlap_of(graph_, *node, true).next_mat_vec;
    }

    /// Layers of three nodes each: a mat-vec, a router and a block of experts.
    std::vector<Node*> expert_layers(int layers, std::int64_t tokens, std::int64_t experts = 8,
                                     DataType router_type = DataType::f32) {
        TensorId x = builder_.input(width, tokens);
        for (int layer = 0; layer < layers; ++layer) {
            x = builder_.matmul(weights(), x);
            builder_.output(builder_.matmul(
                builder_.declare(
                    {.type = router_type, .width = width, .rows = experts, .role = Role::weight}),
                x));
            x = builder_.matmul(weights(), x);
        }
        const Norm norm{.weight = builder_.declare({.width = width, .role = Role::weight})};
        std::vector<Node*> nodes = finish(x);
        for (std::size_t first = 0; first < nodes.size(); first += 3) {
            auto& router = std::get<MatMul>(nodes[first + 1]->op);
            router.norm = norm;
            nodes[first + 2]->op =
                Experts{.input = router.input, .norm = norm, .logits = products_of(router).front().output};
        }
        return nodes;
    }

    [[nodiscard]] const Experts* forecast_at(const Node* node, bool has_dependent_launch = true) const {
        return overlap_of(graph_, *node, has_dependent_launch).forecast.value_or(Forecast{}).experts;
    }

    Builder& builder() { return builder_; }
    [[nodiscard]] const Graph& graph() const { return graph_; }

private:
    Builder builder_{operand_type};
    Graph graph_;
};

TEST_F(CudaOverlap, AMatVecLooksAheadToTheNextQuantizedOne) {
    TensorId x = builder().input(width, 1);
    for (const DataType type : {DataType::q4_0, DataType::f32, DataType::q8_0}) {
        x = builder().matmul(weights(type), x);
    }
    const auto products = finish(x);
    EXPECT_EQ(looks_ahead_from(products[0]), &std::get<MatMul>(products[2]->op));
    EXPECT_EQ(looks_ahead_from(products[1]), nullptr);
    EXPECT_EQ(looks_ahead_from(products[2]), nullptr);
}

TEST_F(CudaOverlap, NoneLooksAheadToAnotherDevice) {
    const TensorId here = builder().matmul(weights(), builder().input(width, 1));
    const auto products = finish(builder().matmul(weights(DataType::q4_0, 1, 1), builder().copy(here, 1)));
    EXPECT_EQ(looks_ahead_from(products[0]), nullptr);
}

TEST_F(CudaOverlap, NoneLooksAheadToExperts) {
    const TensorId dense = builder().matmul(weights(), builder().input(width, 1));
    const auto products = finish(through_experts(dense, chosen_experts()));
    EXPECT_EQ(looks_ahead_from(products[0]), nullptr);
}

TEST_F(CudaOverlap, AMatVecKnowsWhenABlockOfExpertsComesBeforeTheNext) {
    TensorId x = builder().input(width, 1);
    for (int i = 0; i < 4; ++i) {
        x = builder().matmul(weights(), x);
    }
    const auto products = finish(x);
    products[2]->op = Experts{};
    EXPECT_FALSE(overlap_of(graph(), *products[0], true).experts_come_first);
    EXPECT_TRUE(overlap_of(graph(), *products[1], true).experts_come_first);
    EXPECT_EQ(looks_ahead_from(products[1]), &std::get<MatMul>(products[3]->op));
}

TEST_F(CudaOverlap, EachBlockOfExpertsForecastsTheNextForTheMatVecBeforeIt) {
    const auto nodes = expert_layers(2, 1);
    const Experts* second = &std::get<Experts>(nodes[5]->op);
    std::vector<const Experts*> forecasts(nodes.size());
    std::ranges::transform(nodes, forecasts.begin(), [&](const Node* node) { return forecast_at(node); });
    EXPECT_THAT(forecasts, ElementsAre(nullptr, nullptr, second, second, nullptr, nullptr));
    EXPECT_EQ(overlap_of(graph(), *nodes[2], true).forecast.value_or(Forecast{}).router,
              products_of(std::get<MatMul>(nodes[4]->op)).front().weights);
    EXPECT_EQ(forecast_at(nodes[2], false), nullptr);
}

TEST_F(CudaOverlap, SeveralTokensHaveNoForecast) {
    EXPECT_EQ(forecast_at(expert_layers(2, 2)[2]), nullptr);
}

TEST_F(CudaOverlap, MoreExpertsThanTheBlocksCanServeHaveNoForecast) {
    EXPECT_EQ(forecast_at(expert_layers(2, 1, width / width_per_forecast + 1)[2]), nullptr);
}

TEST_F(CudaOverlap, ARouterOfHalvesHasNoForecast) {
    EXPECT_EQ(forecast_at(expert_layers(2, 1, 8, DataType::f16)[2]), nullptr);
}

TEST_F(CudaOverlap, AMatVecKnowsTheAttentionAfterItAndAfterTheNext) {
    TensorId x = builder().input(width, 1);
    for (int i = 0; i < 4; ++i) {
        x = builder().matmul(weights(), x);
    }
    const auto products = finish(x);
    Node* before_the_last = products[3] - 1; // was its conversion
    before_the_last->op = Attention{};
    const Attention* attention = &std::get<Attention>(before_the_last->op);
    const auto at = [&](int product) { return overlap_of(graph(), *products[product], true); };
    EXPECT_EQ(at(0).attention_after_next, nullptr);
    EXPECT_EQ(at(1).attention_after_next, attention);
    EXPECT_EQ(at(1).attention_after, nullptr);
    EXPECT_EQ(at(2).attention_after, attention);
}

TEST_F(CudaOverlap, ExpertsAreKnownOnlyAfterAMatVecHasAwaitedTheSameChoice) {
    const TensorId first_choice = chosen_experts();
    TensorId x = builder().input(width, 1);
    for (const TensorId experts : {first_choice, first_choice, chosen_experts()}) {
        x = through_experts(x, experts);
    }
    std::vector<bool> known;
    for (const Node* product : finish(x)) {
        known.push_back(overlap_of(graph(), *product, true).experts_are_known);
    }
    EXPECT_THAT(known, ElementsAre(false, true, false));
}

TEST_F(CudaOverlap, AMatVecWaitsForANormWeightThatIsComputed) {
    const TensorId stored = builder().declare({.width = width, .role = Role::weight});
    const TensorId computed = builder().silu(builder().input(width, 1));
    Node& product = *finish(builder().matmul(weights(), computed)).front();
    const auto starts_late_with = [&](TensorId norm_weight) {
        std::get<MatMul>(product.op).norm = Norm{.weight = norm_weight};
        return must_start_late(graph(), product);
    };
    EXPECT_FALSE(starts_late_with(stored));
    EXPECT_TRUE(starts_late_with(computed));
}

TEST_F(CudaOverlap, AttentionWaitsForRowsWrittenAtAnotherPosition) {
    const Tensor half{.type = DataType::f16, .width = width, .rows = 64, .role = Role::state};
    const KvCache cache{builder().declare(half), builder().declare(half)};
    const TensorId earlier = builder().input(1, 1, DataType::i32);
    const TensorId later = builder().input(1, 1, DataType::i32);
    const TensorId x = builder().input(width, 1);
    builder().store(x, earlier, cache.keys);
    const TensorId first = builder().attention(x, cache, earlier, 64, 1);
    const auto attentions = finish<Attention>(builder().attention(first, cache, later, 64, 1));
    EXPECT_FALSE(must_start_late(graph(), *attentions[0]));
    EXPECT_TRUE(must_start_late(graph(), *attentions[1]));
}

} // namespace
} // namespace fuselab::engine::cuda
