// Seeded random models, as real GGUF files that llama.cpp loads too. People name them `synth:SHAPE:TYPE`.
#pragma once

#include "engine/formats/data_type.hpp"

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace fuselab::engine {

enum class SyntheticArchitecture : std::uint8_t { llama, qwen2, qwen3, qwen3moe, qwen35, qwen35moe };

enum class RopeScaling : std::uint8_t { none, linear, yarn, llama3 };

/// The defaults are the shape `tiny`.
struct ModelShape {
    SyntheticArchitecture architecture = SyntheticArchitecture::llama;
    std::uint32_t layers = 4;
    std::uint32_t width = 256;
    std::uint32_t hidden = 512; // of the feed-forward network, or of each expert
    std::uint32_t heads = 8;
    std::uint32_t kv_heads = 4;
    std::uint32_t head_width = 64;
    std::uint32_t vocabulary = 1024;
    std::uint32_t experts = 0; // for llama, qwen3moe or qwen35moe
    std::uint32_t experts_used = 0;
    bool tied_embeddings = false;
    float rope_base = 10000;
    RopeScaling rope_scaling = RopeScaling::none;

    // The hybrids, qwen35 and qwen35moe, attend in every fourth layer and have a delta-net in the others.
    std::uint32_t delta_key_heads = 0;
    std::uint32_t delta_value_heads = 0;
    bool mtp = false;            // one more layer, which drafts tokens
    bool merged_gate_up = false; // of the experts, in one tensor

    /// Above 0, the file says that its quantized matrices have a Hadamard transform of this span folded in.
    std::uint32_t folded_span = 0;

    static constexpr std::uint32_t attention_interval = 4;
    static constexpr std::uint32_t delta_head_width = 128;
    static constexpr std::uint32_t convolution_taps = 4;

    [[nodiscard]] constexpr bool hybrid() const {
        return architecture == SyntheticArchitecture::qwen35 ||
               architecture == SyntheticArchitecture::qwen35moe;
    }
};

struct WeightMix {
    DataType type = DataType::q4_0;
    /// llama.cpp's "_M": Q6_K for the output, and for the value and down matrices of about half the layers.
    bool medium = false;
};

struct SyntheticModel {
    ModelShape shape;
    WeightMix weights;
    std::uint64_t seed = 1;
};

template <class Value>
struct Named {
    std::string_view name;
    Value value;
};

std::span<const Named<ModelShape>> named_shapes();
std::span<const Named<WeightMix>> named_mixes();

/// Whether the text starts with "synth:", in any letter case.
bool is_synthetic_name(std::string_view text);

/// Throws bad_input with the nearest right spelling.
SyntheticModel parse_synthetic_name(std::string_view text);

std::uint64_t count_parameters(const ModelShape& shape);
std::uint64_t count_weight_bytes(const SyntheticModel& model);

/// On every core. The bytes depend on the model alone, and the file appears only when it is whole.
void write_synthetic_model(const SyntheticModel& model, const std::filesystem::path& path);

/// Where the model of this name is kept below a cache folder, whether or not it has been made.
std::filesystem::path synthetic_model_path(std::string_view name, const std::filesystem::path& cache);

/// The same path, after making the model if it is missing or damaged.
std::filesystem::path cached_synthetic_model(std::string_view name, const std::filesystem::path& cache);

} // namespace fuselab::engine
