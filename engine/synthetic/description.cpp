#include "engine/synthetic/description.hpp"

#include "engine/synthetic/recipe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <set>

namespace fuselab::engine {
namespace {

constexpr std::uint32_t context_length = 131072;
constexpr std::uint32_t scaling_factor = 4;

/// llama.cpp's `llama_ftype`, from which its programs label the model.
std::uint32_t file_type(const WeightMix& weights) {
    // A medium mix follows the small one of its type.
    return layout_of(weights.type).file_type + (weights.medium ? 1 : 0);
}

/// a, b, ..., z, aa, ab, ...
std::string word(std::uint32_t number) {
    std::string letters;
    for (std::uint32_t rest = number + 1; rest > 0; rest = (rest - 1) / 26) {
        letters.insert(letters.begin(), static_cast<char>('a' + (rest - 1) % 26));
    }
    return letters;
}

void describe_tokenizer(Metadata& metadata, std::uint32_t vocabulary) {
    enum TokenType : std::int32_t { normal = 1, unknown = 2, control = 3, byte = 6 };
    const std::string space = "\xE2\x96\x81"; // as SentencePiece writes it
    std::vector<std::string> tokens = {"<unk>", "<s>", "</s>"};
    std::vector<std::int32_t> types = {unknown, control, control};
    for (int value = 0; value < 256; ++value) {
        tokens.push_back(fmt::format("<0x{:02X}>", value));
    }
    types.resize(tokens.size(), byte);
    tokens.push_back(space);
    for (std::uint32_t i = 0; tokens.size() < vocabulary; ++i) {
        tokens.push_back(i % 2 == 0 ? word(i / 2) : space + word(i / 2));
    }
    types.resize(tokens.size(), normal);
    metadata.set_text("tokenizer.ggml.model", "llama");
    metadata.set_array("tokenizer.ggml.tokens", std::move(tokens));
    metadata.set_array("tokenizer.ggml.token_type", types);
}

void describe_hybrid(Metadata& metadata, const std::string& prefix, const ModelShape& shape) {
    // The rotated pairs are dealt out to three axes of position, which are equal for text.
    const auto pairs = static_cast<std::int32_t>(shape.head_width / 8);
    metadata.set_array(prefix + "rope.dimension_sections",
                       std::vector<std::int32_t>{(pairs + 2) / 3, (pairs + 1) / 3, pairs / 3, 0});
    metadata.set_u32(prefix + "full_attention_interval", ModelShape::attention_interval);
    metadata.set_u32(prefix + "ssm.conv_kernel", ModelShape::convolution_taps);
    metadata.set_u32(prefix + "ssm.state_size", ModelShape::delta_head_width);
    metadata.set_u32(prefix + "ssm.group_count", shape.delta_key_heads);
    metadata.set_u32(prefix + "ssm.time_step_rank", shape.delta_value_heads);
    metadata.set_u32(prefix + "ssm.inner_size", shape.delta_value_heads * ModelShape::delta_head_width);
    if (shape.mtp) {
        metadata.set_u32(prefix + "nextn_predict_layers", 1);
    }
    if (shape.experts > 0) {
        metadata.set_u32(prefix + "expert_shared_feed_forward_length", shape.hidden);
    }
}

/// As in Prism's Bonsai 2. Random weights are as good in one basis as in another, so they stay as drawn.
void describe_folding(Metadata& metadata, const SyntheticModel& model) {
    std::vector<std::string> matrices;
    std::set<std::int32_t> widths;
    for (const TensorRecipe& recipe : recipes_of(model)) {
        const TensorInfo& tensor = recipe.info;
        const auto is = [&](const char* stem) { return tensor.name.find(stem) != std::string::npos; };
        if (tensor.rows > 1 && !is("token_embd") && (!is("ssm_") || is("ssm_out")) && !is("gate_inp")) {
            matrices.push_back(tensor.name);
            widths.insert(static_cast<std::int32_t>(tensor.width));
        }
    }
    std::minstd_rand random(model.seed);
    std::vector<std::int32_t> signs(std::reduce(widths.begin(), widths.end()));
    std::ranges::generate(signs, [&] { return random() / 256 % 2 == 0 ? 1 : -1; });
    const std::string prefix = "prism.hadamard.";
    metadata.set_u32(prefix + "version", 1);
    metadata.set_u32(prefix + "block_size", model.shape.folded_span);
    metadata.set_text(prefix + "transform", "normalized-sylvester-walsh-hadamard");
    metadata.set_text(prefix + "axis", "input-last-dimension");
    metadata.set_text(prefix + "sign_mode", "explicit");
    metadata.set_array(prefix + "sign_widths", std::vector(widths.begin(), widths.end()));
    metadata.set_array(prefix + "sign_values", signs);
    metadata.set_array(prefix + "weight_names", std::move(matrices));
    metadata.set_array(prefix + "inverse_weight_names", std::vector<std::string>{"token_embd.weight"});
    metadata.set_flag(prefix + "gdn_v_grouped", true);
}

} // namespace

Metadata describe_synthetic(const SyntheticModel& model) {
    constexpr std::array architectures = {"llama", "qwen2", "qwen3", "qwen3moe", "qwen35", "qwen35moe"};
    const ModelShape& shape = model.shape;
    const std::string architecture = architectures.at(static_cast<std::size_t>(shape.architecture));
    const auto key = [&](const char* suffix) { return architecture + "." + suffix; };

    Metadata metadata;
    metadata.set_text("general.architecture", architecture);
    metadata.set_text("general.name", "fuselab synthetic");
    metadata.set_u32("general.file_type", file_type(model.weights));
    metadata.set_u32(key("context_length"), context_length);
    metadata.set_u32(key("block_count"), shape.layers + (shape.mtp ? 1 : 0));
    metadata.set_u32(key("embedding_length"), shape.width);
    metadata.set_u32(key("feed_forward_length"), shape.hidden);
    metadata.set_u32(key("attention.head_count"), shape.heads);
    metadata.set_u32(key("attention.head_count_kv"), shape.kv_heads);
    metadata.set_u32(key("attention.key_length"), shape.head_width);
    metadata.set_u32(key("attention.value_length"), shape.head_width);
    metadata.set_f32(key("attention.layer_norm_rms_epsilon"),
                     shape.architecture == SyntheticArchitecture::llama ? 1e-5F : 1e-6F);
    metadata.set_u32(key("rope.dimension_count"), shape.hybrid() ? shape.head_width / 4 : shape.head_width);
    metadata.set_f32(key("rope.freq_base"), shape.rope_base);
    if (shape.rope_scaling == RopeScaling::linear || shape.rope_scaling == RopeScaling::yarn) {
        metadata.set_text(key("rope.scaling.type"),
                          shape.rope_scaling == RopeScaling::yarn ? "yarn" : "linear");
        metadata.set_f32(key("rope.scaling.factor"), scaling_factor);
        // Short, so that YaRN's slow pairs turn visibly within a test's few positions.
        metadata.set_u32(key("rope.scaling.original_context_length"), 512);
    }
    if (shape.experts > 0) {
        metadata.set_u32(key("expert_count"), shape.experts);
        metadata.set_u32(key("expert_used_count"), shape.experts_used);
        metadata.set_u32(key("expert_feed_forward_length"), shape.hidden);
    }
    if (shape.hybrid()) {
        describe_hybrid(metadata, architecture + ".", shape);
    }
    if (shape.folded_span > 0) {
        describe_folding(metadata, model);
    }
    describe_tokenizer(metadata, shape.vocabulary);
    return metadata;
}

} // namespace fuselab::engine
