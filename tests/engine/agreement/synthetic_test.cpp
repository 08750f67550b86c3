// The engine against llama.cpp on small random models of every architecture, weight type and cache type.
#include "engine/formats/quantize.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/engine/agreement/peer.hpp"

#include <algorithm>
#include <cstdio>
#include <random>

namespace fuselab::engine {
namespace {

using enum SyntheticArchitecture;

/// Bounds on the median distance. Neither engine is exact: each rounds activations, and one rounding adds a
/// relative variance that its format fixes. Two layers hold about 13 of them (four products, a query, a key
/// and a value each, and the output), in each of two engines; the bounds allow 2.5 times that sum.
namespace tolerance {
constexpr double roundings = 2.5 * 2 * 13;
constexpr double half = roundings * 4.3e-8;     // 11 significant bits
constexpr double bfloat16 = roundings * 2.8e-6; // 8 significant bits
/// A block's largest value, about 3 deviations, is 127 steps, and rounding costs a twelfth of a step squared.
/// A quantized cache gets no more: both engines round it by one rule, from queries and keys that are this
/// close.
constexpr double eight_bits = roundings * (3.0 / 127) * (3.0 / 127) / 12;
} // namespace tolerance

struct Variant {
    const char* name;
    ModelShape shape;
};

/// Two layers are enough for one to feed another, and keep llama-quantize quick. A hybrid attends in its
/// fourth.
const std::array variants = {
    Variant{"llama", {.layers = 2}},
    Variant{"llama_tied_with_rope_factors",
            {.layers = 2,
             .heads = 4,
             .kv_heads = 1,
             .head_width = 128,
             .tied_embeddings = true,
             .rope_scaling = RopeScaling::llama3}},
    Variant{
        "llama_with_experts",
        {.layers = 2, .hidden = 256, .experts = 4, .experts_used = 2, .rope_scaling = RopeScaling::linear}},
    Variant{
        "qwen2",
        {.architecture = qwen2, .layers = 2, .heads = 4, .kv_heads = 2, .rope_scaling = RopeScaling::yarn}},
    Variant{"qwen3",
            {.architecture = qwen3,
             .layers = 2,
             .heads = 4,
             .kv_heads = 2,
             .head_width = 128,
             .tied_embeddings = true}},
    Variant{"qwen3moe",
            {.architecture = qwen3moe, .layers = 2, .hidden = 256, .experts = 6, .experts_used = 3}},
    Variant{"qwen35", parse_synthetic_name("synth:tiny-hybrid:f32").shape},
    Variant{"qwen35moe_with_gate_and_up_merged",
            [] {
                ModelShape shape = parse_synthetic_name("synth:tiny-hybrid-moe:f32").shape;
                shape.experts = 4;
                shape.experts_used = 2;
                shape.merged_gate_up = true;
                return shape;
            }()},
};

std::vector<Token> random_tokens() {
    std::minstd_rand random(1);
    std::vector<Token> tokens(48 + decode_steps);
    std::ranges::generate(tokens, [&] { return static_cast<Token>(random() % ModelShape().vocabulary); });
    return tokens;
}

class SyntheticAgreement : public WithLlamaCpp {
protected:
    [[nodiscard]] std::filesystem::path written(const SyntheticModel& model,
                                                const std::string& name = "model") const {
        write_synthetic_model(model, folder / (name + ".gguf"));
        return folder / (name + ".gguf");
    }

    void expect_agreement(const std::filesystem::path& model, double tolerance, bool experts = false,
                          DataType cache = DataType::f16) {
        const std::vector<Token> tokens = random_tokens();
        const Distances distances(engine_logits(model, tokens, cache),
                                  peer_logits(*load(model, cache), tokens), tokens.size());
        std::printf("%s with a %s cache: median %.1e, largest %.1e\n", model.stem().c_str(),
                    std::string(name_of(cache)).c_str(), distances.median(), distances.largest());
        EXPECT_LT(distances.median(), tolerance);
        // At a near-tie the engines may choose different experts, which changes that token outright.
        EXPECT_LT(experts ? distances.quantile(0.9) : distances.largest(), 5 * tolerance);
    }
};

class EachArchitecture : public SyntheticAgreement, public ::testing::WithParamInterface<Variant> {
protected:
    /// The roundings add up, so a bound for two layers is scaled to the shape's.
    void expect_within(const std::filesystem::path& model, double tolerance, DataType cache = DataType::f16) {
        expect_agreement(model, tolerance * GetParam().shape.layers / 2, GetParam().shape.experts > 0, cache);
    }
};

TEST_P(EachArchitecture, FloatWeights) {
    expect_within(written({GetParam().shape, {DataType::f32}}, "f32"), tolerance::half);
    expect_within(written({GetParam().shape, {DataType::f16}}, "f16"), tolerance::half);
    expect_within(written({GetParam().shape, {DataType::bf16}}, "bf16"), tolerance::bfloat16);
}

TEST_P(EachArchitecture, WeightsFromLlamaQuantize) {
    const std::filesystem::path source = written({GetParam().shape, {DataType::f16}});
    for (const char* type : {"Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M", "Q6_K"}) {
        SCOPED_TRACE(type);
        expect_within(requantized(source, type), tolerance::eight_bits);
    }
}

TEST_P(EachArchitecture, QuantizedCaches) {
    const std::filesystem::path model = written({GetParam().shape, {DataType::f32}});
    expect_within(model, tolerance::eight_bits, DataType::q8_0);
    expect_within(model, tolerance::eight_bits, DataType::q4_0);
}

INSTANTIATE_TEST_SUITE_P(Agreement, EachArchitecture, ::testing::ValuesIn(variants),
                         [](const auto& each) { return each.param.name; });

TEST_F(SyntheticAgreement, TheBlocksThatTheGeneratorDraws) {
    for (const char* type : {"q4_0", "q8_0", "q4_k_m", "q5_k_m", "q3_k", "iq4_nl", "iq4_xs", "mxfp4", "q1_0",
                             "tq1_0", "tq2_0"}) {
        SCOPED_TRACE(type);
        expect_agreement(
            written({variants[0].shape, parse_synthetic_name(std::string("synth:tiny:") + type).weights},
                    type),
            tolerance::eight_bits);
    }
}

TEST_F(SyntheticAgreement, TheOlderTypesInOrdinaryDownloads) {
    const std::filesystem::path source = written({{.layers = 2, .width = 320}, {DataType::f16}});
    run_tool("llama-quantize",
             {"--tensor-type", "ffn_down=q4_1", source, folder / "raised.gguf", "Q4_0", "1"});
    for (const auto& model :
         {requantized(source, "Q4_K_M"), requantized(source, "Q5_K_M"), folder / "raised.gguf"}) {
        EXPECT_TRUE(std::ranges::any_of(GgufFile(model).tensors(),
                                        [](const GgufTensor& tensor) { return tensor.widened != nullptr; }));
        expect_agreement(model, tolerance::eight_bits);
    }
    EXPECT_THROW(GgufFile(requantized(source, "Q5_0")), Error);
}

TEST_F(SyntheticAgreement, AModelThatLlamaCppSplitIntoParts) {
    run_tool("llama-gguf-split",
             {"--split-max-tensors", "8", written({variants[0].shape, {DataType::f16}}), folder / "part"});
    expect_agreement(folder / "part-00001-of-00003.gguf", tolerance::half);
}

TEST_F(SyntheticAgreement, EveryWeightTypeDecodesToTheSameValues) {
    const std::filesystem::path source = written({variants[0].shape, {DataType::f32}});
    for (const char* type : {"F16", "BF16", "Q8_0", "Q4_0", "Q4_K_S", "Q5_K_M", "Q3_K_S", "IQ4_NL", "IQ4_XS",
                             "Q1_0", "TQ1_0", "TQ2_0"}) {
        const std::filesystem::path path = requantized(source, type);
        const GgufFile file(path);
        const GgufFile widened(requantized(path, "F32"));
        for (const GgufTensor& tensor : file.tensors()) {
            const GgufTensor& theirs = *widened.find(tensor.name);
            ASSERT_EQ(theirs.type, DataType::f32);
            EXPECT_TRUE(dequantized(tensor.type, {tensor.data, tensor.bytes()}) ==
                        dequantized(theirs.type, {theirs.data, theirs.bytes()}))
                << type << " " << tensor.name;
        }
    }
}

TEST_F(SyntheticAgreement, CachesRoundToTheSameBytes) {
    const std::filesystem::path source = written({variants[0].shape, {DataType::f32}});
    const GgufFile exact(source);
    const GgufTensor& original = *exact.find("blk.0.attn_k.weight");
    for (const char* type : {"F16", "Q8_0", "Q4_0"}) {
        const GgufFile file(requantized(source, type));
        const GgufTensor& theirs = *file.find(original.name);
        const auto ours =
            quantized(theirs.type, dequantized(original.type, {original.data, original.bytes()}));
        EXPECT_TRUE(std::ranges::equal(ours, std::span(theirs.data, theirs.bytes()))) << type;
    }
}

TEST_F(SyntheticAgreement, TheMediumMixIsLlamaQuantizes) {
    for (const bool tied : {false, true}) {
        const ModelShape shape{.layers = 16,
                               .hidden = 256,
                               .heads = 4,
                               .kv_heads = 1,
                               .vocabulary = 300,
                               .tied_embeddings = tied};
        const GgufFile theirs(requantized(written({shape, {DataType::f16}}), "Q4_K_M"));
        const GgufFile ours(written({shape, {DataType::q4_k, true}}, "ours"));
        for (const GgufTensor& tensor : theirs.tensors()) {
            EXPECT_EQ(name_of(ours.find(tensor.name)->type), name_of(tensor.type)) << tensor.name;
        }
    }
}

/// The tolerances are worth something only if a small mistake exceeds them.
TEST_F(SyntheticAgreement, AWrongRopeBaseIsFarOutsideEveryTolerance) {
    SyntheticModel model{variants[0].shape, {DataType::f32}};
    const auto peer = load(written(model));
    model.shape.rope_base *= 2;
    const std::vector<Token> tokens = random_tokens();
    const Distances distances(engine_logits(written(model, "wrong"), tokens), peer_logits(*peer, tokens),
                              tokens.size());
    EXPECT_GT(distances.median(), 10 * tolerance::eight_bits);
}

} // namespace
} // namespace fuselab::engine
