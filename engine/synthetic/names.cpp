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

constexpr auto shapes = std::to_array<Named<ModelShape>>({
    {"tiny", {}},
    {"tiny-moe", tiny_moe},
    {"small", small},
    {"llama-1b", llama_1b},
    {"llama-8b", llama_8b},
    {"moe-8b", moe_8b},
    {"moe-30b", moe_30b},
});

constexpr auto mixes = std::to_array<Named<WeightMix>>({
    {"f32", {DataType::f32}},
    {"f16", {DataType::f16}},
    {"bf16", {DataType::bf16}},
    {"q8_0", {DataType::q8_0}},
    {"q6_k", {DataType::q6_k}},
    {"q5_k_m", {DataType::q5_k, true}},
    {"q5_k", {DataType::q5_k}},
    {"q4_k_m", {DataType::q4_k, true}},
    {"q4_k", {DataType::q4_k}},
    {"q4_0", {DataType::q4_0}},
});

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
