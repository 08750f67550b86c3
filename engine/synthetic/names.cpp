// The shapes and types that have names, and the cache that is keyed by them.
#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"
#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/synthetic/synthetic.hpp"

#include <fmt/core.h>

#include <array>

namespace fuselab::engine {
namespace {

/// Raise this whenever a name comes to mean other bytes, so that no stale file is taken from a cache.
constexpr int generation = 1;

constexpr ModelShape tiny_moe = {.architecture = SyntheticArchitecture::qwen3moe,
                                 .layers = 3,
                                 .hidden = 256,
                                 .experts = 12,
                                 .experts_used = 4};

constexpr ModelShape small = {.layers = 6, .width = 512, .hidden = 1536, .vocabulary = 4096};

/// Llama 3.2 1B.
constexpr ModelShape llama_1b = {.layers = 16,
                                 .width = 2048,
                                 .hidden = 8192,
                                 .heads = 32,
                                 .kv_heads = 8,
                                 .head_width = 64,
                                 .vocabulary = 128256,
                                 .tied_embeddings = true,
                                 .rope_base = 500000,
                                 .rope_scaling = RopeScaling::llama3};

/// Llama 3.1 8B.
constexpr ModelShape llama_8b = {.layers = 32,
                                 .width = 4096,
                                 .hidden = 14336,
                                 .heads = 32,
                                 .kv_heads = 8,
                                 .head_width = 128,
                                 .vocabulary = 128256,
                                 .rope_base = 500000,
                                 .rope_scaling = RopeScaling::llama3};

/// Qwen3-30B-A3B.
constexpr ModelShape moe_30b = {.architecture = SyntheticArchitecture::qwen3moe,
                                .layers = 48,
                                .width = 2048,
                                .hidden = 768,
                                .heads = 32,
                                .kv_heads = 4,
                                .head_width = 128,
                                .vocabulary = 151936,
                                .experts = 128,
                                .experts_used = 8,
                                .rope_base = 1000000};

/// A quarter of its layers, so that two arms fit on a small card.
constexpr ModelShape moe_8b = [] {
    ModelShape shape = moe_30b;
    shape.layers /= 4;
    return shape;
}();

/// What the Qwen3.5 models have in common.
constexpr ModelShape as_hybrid(ModelShape shape) {
    shape.architecture = shape.experts > 0 ? SyntheticArchitecture::qwen35moe : SyntheticArchitecture::qwen35;
    shape.head_width = 256;
    shape.rope_base = 10'000'000;
    shape.mtp = true;
    return shape;
}

constexpr ModelShape tiny_hybrid =
    as_hybrid({.heads = 4, .kv_heads = 2, .delta_key_heads = 2, .delta_value_heads = 6});

constexpr ModelShape tiny_hybrid_moe = as_hybrid({.hidden = 256,
                                                  .heads = 4,
                                                  .kv_heads = 2,
                                                  .experts = 12,
                                                  .experts_used = 4,
                                                  .delta_key_heads = 2,
                                                  .delta_value_heads = 4});

/// Qwen3.5-0.8B.
constexpr ModelShape hybrid_0_8b = as_hybrid({.layers = 24,
                                              .width = 1024,
                                              .hidden = 3584,
                                              .heads = 8,
                                              .kv_heads = 2,
                                              .vocabulary = 248320,
                                              .tied_embeddings = true,
                                              .delta_key_heads = 16,
                                              .delta_value_heads = 16});

/// Qwen3.5-9B.
constexpr ModelShape hybrid_9b = as_hybrid({.layers = 32,
                                            .width = 4096,
                                            .hidden = 12288,
                                            .heads = 16,
                                            .kv_heads = 4,
                                            .vocabulary = 248320,
                                            .delta_key_heads = 16,
                                            .delta_value_heads = 32});

/// Qwen3.5-27B.
constexpr ModelShape hybrid_27b = as_hybrid({.layers = 64,
                                             .width = 5120,
                                             .hidden = 17408,
                                             .heads = 24,
                                             .kv_heads = 4,
                                             .vocabulary = 248320,
                                             .delta_key_heads = 16,
                                             .delta_value_heads = 48});

/// Qwen3.5-35B-A3B.
constexpr ModelShape hybrid_35b = as_hybrid({.layers = 40,
                                             .width = 2048,
                                             .hidden = 512,
                                             .heads = 16,
                                             .kv_heads = 2,
                                             .vocabulary = 248320,
                                             .experts = 256,
                                             .experts_used = 8,
                                             .delta_key_heads = 16,
                                             .delta_value_heads = 32});

constexpr ModelShape folded(ModelShape shape, std::uint32_t span) {
    shape.folded_span = span;
    return shape;
}

constexpr auto shapes = std::to_array<Named<ModelShape>>({
    {"tiny", {}},
    {"tiny-moe", tiny_moe},
    {"tiny-hybrid", tiny_hybrid},
    {"tiny-hybrid-moe", tiny_hybrid_moe},
    {"tiny-bonsai", folded(tiny_hybrid, 128)},
    {"small", small},
    {"llama-1b", llama_1b},
    {"llama-8b", llama_8b},
    {"moe-8b", moe_8b},
    {"moe-30b", moe_30b},
    {"hybrid-0.8b", hybrid_0_8b},
    {"hybrid-9b", hybrid_9b},
    {"hybrid-27b", hybrid_27b},
    {"hybrid-35b", hybrid_35b},
    {"bonsai-27b", folded(hybrid_27b, 1024)},
});

/// Each weight type by itself, and then the mixes.
constexpr auto mixes = [] {
    std::array<Named<WeightMix>, weight_types.size() + 2> all{};
    auto* next = all.data();
    for (const DataType type : weight_types) {
        *next++ = {name_of(type), {type}};
    }
    *next++ = {"q4_k_m", {DataType::q4_k, true}};
    *next = {"q5_k_m", {DataType::q5_k, true}};
    return all;
}();

template <class Value>
Named<Value> look_up(std::string_view what, std::string_view typed, std::span<const Named<Value>> choices) {
    std::vector<std::string> names;
    for (const Named<Value>& choice : choices) {
        if (upper_case(choice.name) == upper_case(typed)) {
            return choice;
        }
        names.emplace_back(choice.name);
    }
    throw unknown_name(what, typed, names);
}

std::pair<Named<ModelShape>, Named<WeightMix>> parts_of(std::string_view text) {
    const std::vector<std::string_view> parts = items_of(text, ':');
    if (!is_synthetic_name(text) || parts.size() != 3) {
        throw Error(ErrorKind::bad_input, quoted_name(text) + " is not of the form synth:SHAPE:TYPE",
                    "try synth:tiny:q4_0");
    }
    return {look_up("model shape", parts[1], named_shapes()),
            look_up("weight type", parts[2], named_mixes())};
}

bool is_whole(const std::filesystem::path& path) {
    try {
        return !GgufFile(path).tensors().empty();
    } catch (const Error&) {
        return false;
    }
}

} // namespace

std::span<const Named<ModelShape>> named_shapes() {
    return shapes;
}

std::span<const Named<WeightMix>> named_mixes() {
    return mixes;
}

bool is_synthetic_name(std::string_view text) {
    return upper_case(text).starts_with("SYNTH:");
}

SyntheticModel parse_synthetic_name(std::string_view text) {
    const auto [shape, mix] = parts_of(text);
    return {shape.value, mix.value};
}

std::filesystem::path synthetic_model_path(std::string_view name, const std::filesystem::path& cache) {
    const auto [shape, mix] = parts_of(name);
    return cache / "models" / fmt::format("synth-{}-{}-v{}.gguf", shape.name, mix.name, generation);
}

std::filesystem::path cached_synthetic_model(std::string_view name, const std::filesystem::path& cache) {
    std::filesystem::path path = synthetic_model_path(name, cache);
    if (!is_whole(path)) {
        std::error_code left_to_the_writer;
        std::filesystem::create_directories(path.parent_path(), left_to_the_writer);
        write_synthetic_model(parse_synthetic_name(name), path);
    }
    return path;
}

} // namespace fuselab::engine
