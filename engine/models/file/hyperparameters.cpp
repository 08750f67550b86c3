#include "engine/models/file/hyperparameters.hpp"

#include "engine/formats/gguf/format.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <utility>

namespace fuselab::engine {
namespace {

float read_epsilon(const Metadata& metadata, const std::string& key) {
    const std::optional<double> epsilon = metadata.number(key);
    if (!epsilon || !std::isfinite(*epsilon) || *epsilon < 0) {
        throw malformed(fmt::format("the model has no usable {}", key));
    }
    return static_cast<float>(*epsilon);
}

void check_proportions(const Hyperparameters& model) {
    if (model.layers < 1) {
        throw malformed(
            fmt::format("{} leaves the model no layer of its own", model.key("nextn_predict_layers")));
    }
    if (model.heads % model.kv_heads != 0) {
        throw malformed(fmt::format("{} heads cannot share {} KV heads", model.heads, model.kv_heads));
    }
    if (model.rotated_width % 2 != 0 || model.rotated_width > model.head_width) {
        throw malformed(
            fmt::format("RoPE cannot turn {} values of a head of {}", model.rotated_width, model.head_width));
    }
    if (model.experts_used > model.experts) {
        throw malformed(
            fmt::format("a token cannot use {} of {} experts", model.experts_used, model.experts));
    }
}

} // namespace

std::int64_t read_count(const Metadata& metadata, const std::string& key, std::optional<std::int64_t> usual) {
    const std::optional<std::int64_t> stated = metadata.integer(key);
    if (!stated && !usual) {
        throw malformed("the model has no " + key);
    }
    const std::int64_t count = stated ? *stated : *usual;
    if (count < 1 || count > std::numeric_limits<std::int32_t>::max()) {
        throw malformed(fmt::format("{} cannot be {}", key, count));
    }
    return count;
}

std::string Hyperparameters::key(std::string_view suffix) const {
    return fmt::format("{}.{}", architecture, suffix);
}

Hyperparameters read_hyperparameters(const Metadata& metadata, std::string architecture) {
    Hyperparameters model{.architecture = std::move(architecture)};
    const auto count = [&](std::string_view suffix, std::optional<std::int64_t> usual = {}) {
        return read_count(metadata, model.key(suffix), usual);
    };
    if (metadata.integer(model.key("nextn_predict_layers")).value_or(0) != 0) {
        model.draft_layers = count("nextn_predict_layers");
    }
    model.layers = count("block_count") - model.draft_layers;
    model.width = count("embedding_length");
    model.heads = count("attention.head_count");
    model.kv_heads = count("attention.head_count_kv", model.heads);
    model.head_width = count("attention.key_length", model.width / model.heads);
    model.rotated_width = count("rope.dimension_count", model.head_width);
    model.epsilon = read_epsilon(metadata, model.key("attention.layer_norm_rms_epsilon"));
    if (metadata.integer(model.key("expert_count")).value_or(0) != 0) {
        model.experts = count("expert_count");
        model.experts_used = count("expert_used_count");
    }
    if (count("attention.value_length", model.head_width) != model.head_width) {
        throw malformed("the model needs key and value heads of different widths, which the engine lacks");
    }
    if (!metadata.flag(model.key("attention.causal")).value_or(true)) {
        throw malformed("the model needs attention that is not causal, which the engine lacks");
    }
    check_proportions(model);
    return model;
}

} // namespace fuselab::engine
