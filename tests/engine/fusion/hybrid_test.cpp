// The passes for the blocks of hybrid models.
#include "tests/engine/fusion/fusion_test.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine {
namespace {

using testing::Contains;
using testing::ElementsAre;

class HybridFusion : public FusionTest {
protected:
    enum class Wanted : std::uint8_t { nothing, convolved, decay, recalled };

    /// Two batches through one layer, so that the state which the fused form leaves is checked too.
    Sample delta_net(std::int64_t tokens, Wanted wanted = Wanted::nothing) {
        constexpr std::int64_t head = 128;
        Rig rig(backend());
        const TensorId history = rig.recurrent_state(3 * 4 * head);
        const TensorId memory = rig.recurrent_state(2 * head * head);
        const TensorId taps = rig.matrix(DataType::f32, 4, 4 * head);
        for (const std::int32_t start : {-1, 0}) {
            const TensorId slots = rig.integers(2, {start, start + 1});
            const TensorId gate = rig.floats(2 * head, tokens);
            const TensorId biased = rig.add(rig.floats(2, tokens), rig.constant(2));
            const DeltaNet op{
                .input = rig.silu(rig.convolve(rig.floats(4 * head, tokens), {taps, {history, slots}})),
                .decay = rig.mul(rig.apply(biased, {Function::softplus}), rig.constant({-0.01F, -2.0F})),
                .strength = rig.sigmoid(rig.floats(2, tokens)),
                .head_width = head,
                .epsilon = 1e-6F,
                .memory = {memory, slots}};
            const TensorId recalled = rig.delta_net(op);
            const TensorId normalised = rig.weighted_norm(recalled, head);
            rig.output(rig.mul(normalised, rig.silu(gate)));
            if (wanted != Wanted::nothing) {
                rig.output(wanted == Wanted::convolved ? op.input
                                                       : (wanted == Wanted::decay ? op.decay : recalled));
                break;
            }
        }
        return rig.sample();
    }

    Sample gated_attention(std::int64_t tokens, DataType type, bool gate_is_wanted = false) {
        constexpr std::int64_t head = 256;
        Rig rig(backend());
        const KvCache cache = rig.full_cache(type, head, 20);
        const Rotation rotation = rig.rotation(rig.position(5), head, Pairing::halves, 32);
        const auto mixed = [&](TensorId x, std::int64_t span) {
            return is_quantized(type) ? rig.hadamard(x, span) : x;
        };
        const TensorId query = mixed(rig.rope(rig.floats(2 * head, tokens), rotation), head);
        rig.store(mixed(rig.rope(rig.floats(head, tokens), rotation), head), rotation.position, cache.keys);
        rig.store(mixed(rig.floats(head, tokens), 64), rotation.position, cache.values);
        const TensorId attended = mixed(rig.attention(query, cache, rotation.position, head, 0.0625F), 64);
        const TensorId gate = rig.sigmoid(rig.floats(2 * head, tokens, 3));
        rig.output(rig.mul(attended, gate));
        if (gate_is_wanted) {
            rig.output(gate);
        }
        return rig.sample();
    }

    Sample experts(std::int64_t tokens, bool shared, bool choice_is_wanted = false) {
        constexpr std::int64_t width = 256;
        Rig rig(backend());
        const TensorId x = rig.floats(width, tokens);
        const TensorId normalised = rig.weighted_norm(x);
        const auto network = [&](std::optional<TensorId> chosen) {
            const auto product = [&](TensorId input) {
                return rig.matmul(rig.matrix(DataType::q4_0, width, width, chosen ? 6 : 1), input, chosen);
            };
            const TensorId gate = rig.silu(product(normalised));
            return product(rig.mul(gate, product(normalised)));
        };
        const Routing routing = rig.route(rig.matmul(rig.matrix(DataType::f32, width, 6), normalised), 2);
        TensorId sum = rig.sum_rows(rig.mul(network(routing.experts), routing.weights), 2);
        if (shared) {
            const TensorId values = network(std::nullopt);
            sum = rig.add(sum, rig.mul(values, rig.sigmoid(rig.floats(1, tokens, 3))));
        }
        rig.output(rig.add(sum, x));
        if (choice_is_wanted) {
            rig.output(routing.experts);
        }
        return rig.sample();
    }

    /// Two folded products of a norm, and perhaps one that is not folded.
    Sample folded_products(std::int64_t tokens, bool with_plain = false) {
        constexpr std::int64_t width = 2048;
        Rig rig(backend());
        const TensorId normalised = rig.weighted_norm(rig.floats(width, tokens));
        const TensorId mixed = rig.hadamard(rig.mul(normalised, rig.signs(width)), 1024);
        for (const TensorId input : {mixed, with_plain ? normalised : mixed}) {
            rig.output(rig.matmul(rig.matrix(DataType::q4_0, width, 32), input));
        }
        return rig.sample();
    }

    /// A back end that lacks some fused forms is held only to the values.
    void expect_titles(const Sample& sample, std::string_view passes,
                       const testing::Matcher<std::vector<std::string>>& titles) {
        const Graph fused = fuse(sample.graph, select_passes(passes), backend()).graph;
        expect_reference({fused, sample.data});
        if (GetParam().runs_every_op) {
            EXPECT_THAT(titles_of(fused), titles);
        }
    }
};

TEST_P(HybridFusion, EachPartOfADeltaNetFusesAloneAndAllMakeOneOperation) {
    for (const std::int64_t tokens : column_counts) {
        const Sample sample = delta_net(tokens);
        for (const auto& [pass, title] : {std::pair{"delta_conv", "DeltaNet{convolution}"},
                                          {"delta_gates", "DeltaNet{gates}"},
                                          {"gated_norm", "DeltaNet{gated norm}"}}) {
            if (const auto fused = expect_fires(sample, pass, 2)) {
                EXPECT_THAT(titles_of(*fused), Contains(title));
            }
        }
        const char* whole = "DeltaNet{convolution, gates, gated norm}";
        expect_titles(sample, "all", ElementsAre(whole, whole));
    }
}

TEST_P(HybridFusion, APartOfADeltaNetThatIsWantedRefusesItsPass) {
    expect_refusal(delta_net(1, Wanted::convolved), "delta_conv", read_outside);
    expect_refusal(delta_net(1, Wanted::decay), "delta_gates", read_outside);
    expect_refusal(delta_net(1, Wanted::recalled), "gated_norm", read_outside);
}

TEST_P(HybridFusion, AttentionTakesInItsGateAndTheTransformsOfItsCache) {
    for (const std::int64_t tokens : column_counts) {
        if (const auto fused = expect_fires(gated_attention(tokens, DataType::f16), "attention_epilogue")) {
            EXPECT_EQ(titles_of(*fused).back(), "Attention{gate}");
        }
        if (const auto fused =
                expect_fires(gated_attention(tokens, DataType::q8_0), "rope_store,attention_epilogue", 2)) {
            EXPECT_EQ(titles_of(*fused).back(),
                      tokens == 1 ? "Attention{rope, hadamard, store, output hadamard, gate}"
                                  : "Attention{output hadamard, gate}");
            EXPECT_THAT(titles_of(*fused), testing::Not(Contains("Hadamard")));
        }
    }
    expect_refusal(gated_attention(1, DataType::f16, true), "attention_epilogue", read_outside);
}

TEST_P(HybridFusion, TheSumOverExpertsTakesInTheSharedOne) {
    for (const std::int64_t tokens : column_counts) {
        if (const auto fused = expect_fires(experts(tokens, true), "shared_expert,moe_reduce", 2)) {
            EXPECT_EQ(titles_of(*fused).back(), "SumRows{weights, shared, addend}");
        }
    }
    expect_no_match(experts(1, false), "shared_expert");
}

TEST_P(HybridFusion, ABlockOfExpertsIsOneOperationAfterItsRouter) {
    cuda_may_refuse("at most 8 tokens in a block of experts");
    for (const std::int64_t tokens : {1, 2, 3, 4, 8}) {
        for (const bool shared : {false, true}) {
            const Sample sample = experts(tokens, shared);
            expect_fires(sample, "expert_block");
            expect_titles(sample, "all",
                          ElementsAre("MatMul{norm}",
                                      shared ? "Experts{norm, shared, addend}" : "Experts{norm, addend}"));
        }
    }
    expect_refusal(experts(1, true, true), "expert_block", read_outside);
}

TEST_P(HybridFusion, AFoldedProductTransformsItsOwnInput) {
    cuda_may_refuse("Hadamard");
    for (const std::int64_t tokens : {1, 2, 3, 4, 8}) {
        if (expect_fires(folded_products(tokens), "hadamard_matvec")) {
            expect_titles(folded_products(tokens), "all", ElementsAre("MatMul{norm, hadamard, 2 products}"));
        }
    }
    expect_reference(folded_products(1));
}

TEST_P(HybridFusion, AHadamardTransformTakesInANormOnlyWithAllItsReaders) {
    for (const std::int64_t tokens : {1, 8}) {
        if (const auto fused = expect_fires(folded_products(tokens), "hadamard_prologue")) {
            EXPECT_EQ(titles_of(*fused).front(), "Hadamard{norm, signs}");
        }
        const Sample mixed = folded_products(tokens, true);
        expect_titles(mixed, "hadamard_prologue", Contains("Hadamard{signs}"));
        expect_titles(mixed, "hadamard_prologue,norm_matvec",
                      ElementsAre("Hadamard{norm, signs}", "MatMul", "MatMul{norm}"));
        if (const auto fused = expect_fires(mixed, "hadamard_prologue")) {
            EXPECT_THAT(titles_of(*fused),
                        testing::SizeIs(mixed.graph.nodes.size() - 2)); // the signs and a Convert
        }
    }
}

TEST_P(HybridFusion, AResultIsWrittenInTheTypeThatItsOneProductReads) {
    for (const std::int64_t tokens : column_counts) {
        for (const bool wanted : {false, true}) {
            Rig rig(backend());
            const TensorId x = rig.floats(256, tokens);
            const TensorId y = tokens % 2 == 0 ? rig.hadamard(x, 128) : rig.rms_norm(x, usual_epsilon);
            rig.output(rig.matmul(rig.matrix(DataType::q4_0, 256, 32), y));
            if (wanted) {
                rig.output(y);
                expect_refusal(rig.sample(), "convert_output", read_outside);
            } else if (const auto fused = expect_fires(rig.sample(), "convert_output")) {
                EXPECT_EQ(fused->nodes.size(), 2);
            }
        }
    }
}

FUSELAB_ON_EVERY_BACKEND(HybridFusion);

} // namespace
} // namespace fuselab::engine
