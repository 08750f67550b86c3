#include "engine/synthetic/recipe.hpp"

#include "engine/synthetic/description.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselab::engine {
namespace {

/// As small as in trained models, so that a wrong epsilon shows. The first feed-forward network lifts the
/// residual to 1, and each later branch adds about 1 / layers to its square.
constexpr float embedding_rms = 0.03F;
constexpr float logit_rms = 2.5F;
/// Of queries and keys; scores then have a deviation of 2.
constexpr float head_rms = 1.4F;

class Recipes {
public:
    explicit Recipes(const SyntheticModel& model) : shape_(model.shape), weights_(model.weights) {}

    std::vector<TensorRecipe> take() {
        add_ends();
        for (std::uint32_t layer = 0; layer < shape_.layers; ++layer) {
            prefix_ = fmt::format("blk.{}.", layer);
            if (shape_.hybrid() && (layer + 1) % ModelShape::attention_interval != 0) {
                add_delta_net(layer);
            } else {
                add_attention(layer);
            }
            add_feed_forward(layer);
        }
        if (shape_.mtp) {
            add_mtp();
        }
        return std::move(recipes_);
    }

private:
    void add_row(const std::string& name, std::int64_t width, Filling filling, float rms) {
        recipes_.push_back({{prefix_ + name, DataType::f32, width}, filling, rms});
    }

    /// `gain` is the output's rms over the input's.
    void add_matrix(const std::string& stem, DataType type, std::int64_t inputs, std::int64_t outputs,
                    float gain, std::int64_t matrices = 1) {
        recipes_.push_back({{prefix_ + stem + ".weight", type, inputs, outputs, matrices},
                            Filling::centred,
                            gain / std::sqrt(static_cast<float>(inputs))});
    }

    /// For a layer's value and down matrices: the first and last eighths, and every third layer between.
    [[nodiscard]] DataType sensitive_type(std::uint32_t layer) const {
        const std::uint32_t eighth = shape_.layers / 8;
        const bool favoured = layer < eighth || layer >= 7 * shape_.layers / 8 || (layer - eighth) % 3 == 2;
        return weights_.medium && favoured ? DataType::q6_k : weights_.type;
    }

    [[nodiscard]] float branch_gain() const { return 1.4F / std::sqrt(static_cast<float>(shape_.layers)); }

    [[nodiscard]] float output_norm_rms() const {
        return logit_rms / (embedding_rms * std::sqrt(static_cast<float>(shape_.width)));
    }

    void add_ends() {
        const bool tied = shape_.tied_embeddings;
        const DataType output_type = weights_.medium ? DataType::q6_k : weights_.type;
        const float root_width = std::sqrt(static_cast<float>(shape_.width));
        add_matrix("token_embd", tied ? output_type : weights_.type, shape_.width, shape_.vocabulary,
                   embedding_rms * root_width);
        if (!tied) {
            add_matrix("output", output_type, shape_.width, shape_.vocabulary, embedding_rms * root_width);
        }
        recipes_.back().quiet_rows = unprintable_tokens; // servers refuse to return broken UTF-8
        // The signs keep a tied model from predicting the token that it was just given.
        add_row("output_norm.weight", shape_.width, Filling::signed_gains, output_norm_rms());
        if (shape_.rope_scaling == RopeScaling::llama3) {
            add_row("rope_freqs.weight", shape_.head_width / 2, Filling::rope_divisors, shape_.rope_base);
        }
    }

    void add_attention(std::uint32_t layer) {
        const std::int64_t queries = std::int64_t{shape_.heads} * shape_.head_width;
        const std::int64_t keys = std::int64_t{shape_.kv_heads} * shape_.head_width;
        // The first layer's attention must not drown the embedding.
        const float gain = std::sqrt(layer == 0 ? embedding_rms : branch_gain());
        add_row("attn_norm.weight", shape_.width, Filling::positive, 1);
        add_matrix("attn_q", weights_.type, shape_.width, shape_.hybrid() ? 2 * queries : queries, head_rms);
        add_matrix("attn_k", weights_.type, shape_.width, keys, head_rms);
        add_matrix("attn_v", sensitive_type(layer), shape_.width, keys, gain);
        add_matrix("attn_output", weights_.type, queries, shape_.width,
                   shape_.hybrid() ? 2 * gain : gain); // the gate halves it
        if (shape_.architecture == SyntheticArchitecture::qwen2) {
            add_row("attn_q.bias", queries, Filling::centred, head_rms / 3);
            add_row("attn_k.bias", keys, Filling::centred, head_rms / 3);
            add_row("attn_v.bias", keys, Filling::centred, gain / 5);
        } else if (shape_.architecture != SyntheticArchitecture::llama) {
            add_row("attn_q_norm.weight", shape_.head_width, Filling::positive, head_rms);
            add_row("attn_k_norm.weight", shape_.head_width, Filling::positive, head_rms);
        }
    }

    void add_delta_net(std::uint32_t layer) {
        const std::int64_t heads = shape_.delta_value_heads;
        const std::int64_t values = heads * ModelShape::delta_head_width;
        const std::int64_t channels =
            values + 2 * std::int64_t{shape_.delta_key_heads} * ModelShape::delta_head_width;
        add_row("attn_norm.weight", shape_.width, Filling::positive, 1);
        add_matrix("attn_qkv", weights_.type, shape_.width, channels, 1);
        add_matrix("attn_gate", weights_.type, shape_.width, values, 1);
        add_matrix("ssm_conv1d", DataType::f32, ModelShape::convolution_taps, channels, 1);
        add_matrix("ssm_alpha", weights_.type, shape_.width, heads, 1);
        add_matrix("ssm_beta", weights_.type, shape_.width, heads, 1);
        add_row("ssm_dt.bias", heads, Filling::centred, 0.5F);
        // Some heads forget within a token, and others remember a thousand.
        add_row("ssm_a", heads, Filling::decay_rates, 8);
        add_row("ssm_norm.weight", ModelShape::delta_head_width, Filling::positive, 1);
        add_matrix("ssm_out", weights_.type, values, shape_.width,
                   layer == 0 ? embedding_rms : branch_gain());
    }

    void add_mtp() {
        prefix_ = fmt::format("blk.{}.", shape_.layers);
        add_row("nextn.enorm.weight", shape_.width, Filling::positive, 1);
        add_row("nextn.hnorm.weight", shape_.width, Filling::positive, 1);
        add_matrix("nextn.eh_proj", weights_.type, 2 * std::int64_t{shape_.width}, shape_.width, 1);
        add_attention(shape_.layers);
        add_feed_forward(shape_.layers);
        add_row("nextn.shared_head_norm.weight", shape_.width, Filling::signed_gains, output_norm_rms());
    }

    void add_feed_forward(std::uint32_t layer) {
        const std::string suffix = shape_.experts > 0 ? "_exps" : "";
        const std::int64_t stack = std::max(shape_.experts, 1U);
        // The mean of k experts is about sqrt(k) times smaller than one.
        const float gain = (layer == 0 ? 1.6F : branch_gain()) *
                           std::sqrt(static_cast<float>(std::max(shape_.experts_used, 1U)));
        add_row(shape_.hybrid() ? "post_attention_norm.weight" : "ffn_norm.weight", shape_.width,
                Filling::positive, 1);
        if (shape_.experts > 0) {
            add_matrix("ffn_gate_inp", DataType::f32, shape_.width, shape_.experts, 2);
        }
        if (shape_.merged_gate_up) {
            add_matrix("ffn_gate_up_exps", weights_.type, shape_.width, 2 * std::int64_t{shape_.hidden}, 1,
                       stack);
        } else {
            add_matrix("ffn_gate" + suffix, weights_.type, shape_.width, shape_.hidden, 1, stack);
            add_matrix("ffn_up" + suffix, weights_.type, shape_.width, shape_.hidden, 1, stack);
        }
        add_matrix("ffn_down" + suffix, sensitive_type(layer), shape_.hidden, shape_.width, gain, stack);
        if (shape_.architecture == SyntheticArchitecture::qwen35moe) {
            add_matrix("ffn_gate_inp_shexp", DataType::f32, shape_.width, 1, 1);
            add_matrix("ffn_gate_shexp", weights_.type, shape_.width, shape_.hidden, 1);
            add_matrix("ffn_up_shexp", weights_.type, shape_.width, shape_.hidden, 1);
            add_matrix("ffn_down_shexp", sensitive_type(layer), shape_.hidden, shape_.width, branch_gain());
        }
    }

    ModelShape shape_;
    WeightMix weights_;
    std::string prefix_;
    std::vector<TensorRecipe> recipes_;
};

} // namespace

std::vector<TensorRecipe> recipes_of(const SyntheticModel& model) {
    return Recipes(model).take();
}

} // namespace fuselab::engine
