#include "engine/models/hyperparameters.hpp"

#include "engine/formats/gguf/format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <limits>

namespace fuselab::engine {
namespace {

constexpr std::array architectures = {
    Architecture{.name = "llama", .pairing = Pairing::adjacent},
    Architecture{.name = "qwen2", .pairing = Pairing::halves},
    Architecture{.name = "qwen3", .pairing = Pairing::halves, .head_norms = true},
    Architecture{.name = "qwen3moe", .pairing = Pairing::halves, .head_norms = true},
};

Architecture read_architecture(const Metadata& metadata) {
    const std::optional<std::string> name = metadata.text("general.architecture");
    if (!name) {
        throw malformed("the file is not a model: it has no general.architecture");
    }
    std::vector<std::string_view> known;
    for (const Architecture& architecture : architectures) {
        if (architecture.name == *name) {
            return architecture;
        }
        known.push_back(architecture.name);
    }
    throw malformed(fmt::format("the model needs the architecture {}", quoted_name(*name)),
                    fmt::format("the engine runs {}", fmt::join(known, ", ")));
}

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

float read_epsilon(const Metadata& metadata, const std::string& key) {
    const std::optional<double> epsilon = metadata.number(key);
    if (!epsilon || !std::isfinite(*epsilon) || *epsilon < 0) {
        throw malformed(fmt::format("the model has no usable {}", key));
    }
    return static_cast<float>(*epsilon);
}

void check_proportions(const Hyperparameters& model) {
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

std::string Architecture::key(std::string_view suffix) const {
    return fmt::format("{}.{}", name, suffix);
}

Hyperparameters read_hyperparameters(const Metadata& metadata) {
    const Architecture architecture = read_architecture(metadata);
    const auto count = [&](std::string_view suffix, std::optional<std::int64_t> usual = {}) {
        return read_count(metadata, architecture.key(suffix), usual);
    };
    Hyperparameters model{.architecture = architecture};
    model.layers = count("block_count");
    model.width = count("embedding_length");
    model.heads = count("attention.head_count");
    model.kv_heads = count("attention.head_count_kv", model.heads);
    model.head_width = count("attention.key_length", model.width / model.heads);
    model.rotated_width = count("rope.dimension_count", model.head_width);
    model.epsilon = read_epsilon(metadata, architecture.key("attention.layer_norm_rms_epsilon"));
    if (metadata.integer(architecture.key("expert_count")).value_or(0) != 0) {
        model.experts = count("expert_count");
        model.experts_used = count("expert_used_count");
    }
    if (count("attention.value_length", model.head_width) != model.head_width) {
        throw malformed("the model needs key and value heads of different widths, which the engine lacks");
    }
    if (!metadata.flag(architecture.key("attention.causal")).value_or(true)) {
        throw malformed("the model needs attention that is not causal, which the engine lacks");
    }
    check_proportions(model);
    return model;
}

} // namespace fuselab::engine
