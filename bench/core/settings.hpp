// The one table of a cell's settings. Flags, profile keys, sweeps, exclusions, `explain` and the command
// lines of llama-bench all follow from it. A worker is sent each under its key.
#pragma once

#include "bench/core/properties.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace fuselab::bench {

/// How a value is typed.
enum class Syntax {
    whole_number,
    on_or_off,
    on_off_or_auto,
    text,
    word,
    file,
    split_mode,
    devices,
    shares,
    overrides
};

struct SettingDefinition {
    std::string_view flag;                   // without its dashes
    std::array<std::string_view, 2> aliases; // llama-bench's spellings, the one that it is sent first
    std::string_view value_name;
    std::string_view help;
    Syntax syntax = Syntax::text;
    int lowest = 0;
    int highest = 1 << 26;         // so that sums of positions fit an int
    std::string_view pinned;       // as typed: what both arms are told when the user says nothing
    std::string_view without_flag; // what a llama-bench that is too old for the flag does
    bool shapes_plan = false;      // whether it changes what the engine launches
};

template <class T>
struct Setting : Key<T> {
    SettingDefinition definition;
};

/// A setting of any type.
struct AnySetting : SettingDefinition {
    template <class T>
    constexpr AnySetting(const Setting<T>& setting) // NOLINT(google-explicit-constructor): they make a list
        : SettingDefinition(setting.definition), key(setting.key) {}

    const char* key;
};

namespace setting {

/// Stands for the number of cores that this process may use.
inline constexpr std::string_view every_core = "cores";

/// Leaves the choice to the arm.
inline constexpr std::string_view automatic = "auto";

// clang-format off
inline constexpr Setting<std::int64_t> logical_devices{{"logical_devices"}, {
    .flag = "logical-devices", .value_name = "N", .help = "Show the one GPU, or the CPU, as this many devices",
    .syntax = Syntax::whole_number, .lowest = 1, .highest = 64, .shapes_plan = true}};

inline constexpr Setting<std::string> memory_cap{{"memory_cap"}, {
    .flag = "memory-cap", .value_name = "SIZE/SIZE",
    .help = "The most memory for each of the engine's devices, as in 512MiB/2GiB", .shapes_plan = true}};

inline constexpr Setting<std::string> devices{{"devices"}, {
    .flag = "device", .aliases = {"-dev", "--devices"}, .value_name = "A/B", .help = "Devices in order, or CPU",
    .syntax = Syntax::devices, .shapes_plan = true}};

inline constexpr Setting<std::string> split_mode{{"split_mode"}, {
    .flag = "split-mode", .aliases = {"-sm"}, .value_name = "none|layer|row|tensor",
    .help = "How a model is shared between devices",
    .syntax = Syntax::split_mode, .pinned = "layer", .without_flag = "layer", .shapes_plan = true}};

inline constexpr Setting<std::string> tensor_split{{"tensor_split"}, {
    .flag = "tensor-split", .aliases = {"-ts"}, .value_name = "1/1", .help = "Each device's share",
    .syntax = Syntax::shares, .shapes_plan = true}};

inline constexpr Setting<std::int64_t> gpu_layers{{"gpu_layers"}, {
    .flag = "gpu-layers", .aliases = {"-ngl", "--n-gpu-layers"}, .value_name = "N", .help = "Layers on GPUs [all]",
    .syntax = Syntax::whole_number, .lowest = -1}};

inline constexpr Setting<std::int64_t> main_gpu{{"main_gpu"}, {
    .flag = "main-gpu", .aliases = {"-mg"}, .value_name = "N", .help = "The device for -sm none [0]",
    .syntax = Syntax::whole_number, .highest = 255, .without_flag = "0"}};

inline constexpr Setting<std::string> tensor_overrides{{"override_tensor"}, {
    .flag = "override-tensor", .aliases = {"-ot"}, .value_name = "PATTERN=BUFFER;...",
    .help = "Keep the weights that match elsewhere, as in exps=CPU", .syntax = Syntax::overrides}};

inline constexpr Setting<std::int64_t> cpu_expert_layers{{"n_cpu_moe"}, {
    .flag = "n-cpu-moe", .aliases = {"-ncmoe"}, .value_name = "N",
    .help = "Keep the experts of the first N layers on the CPU [0]",
    .syntax = Syntax::whole_number, .highest = 1024, .without_flag = "0"}};

inline constexpr Setting<bool> cache_on_cpu{{"no_kv_offload"}, {
    .flag = "no-kv-offload", .aliases = {"-nkvo"}, .value_name = "on|off", .help = "Keep the cache on the CPU [off]",
    .syntax = Syntax::on_or_off, .without_flag = "0"}};

inline constexpr Setting<std::string> lora{{"lora"}, {
    .flag = "lora", .value_name = "FILE|none", .help = "A LoRA adapter to apply", .syntax = Syntax::file}};

inline constexpr Setting<std::int64_t> sequences{{"sequences"}, {
    .flag = "sequences", .aliases = {"-npl"}, .value_name = "N",
    .help = "Sequences at once; speeds count the tokens of all [1]",
    .syntax = Syntax::whole_number, .lowest = 1, .highest = 256, .without_flag = "1"}};

inline constexpr Setting<std::int64_t> batch{{"batch"}, {
    .flag = "batch", .aliases = {"-b", "--batch-size"}, .value_name = "N", .help = "The most tokens in one call",
    .syntax = Syntax::whole_number, .lowest = 1, .pinned = "2048", .shapes_plan = true}};

inline constexpr Setting<std::int64_t> ubatch{{"ubatch"}, {
    .flag = "ubatch", .aliases = {"-ub", "--ubatch-size"}, .value_name = "N",
    .help = "The most tokens in one evaluation",
    .syntax = Syntax::whole_number, .lowest = 1, .pinned = "512", .without_flag = "512", .shapes_plan = true}};

inline constexpr Setting<std::string> cache_type_k{{"cache_type_k"}, {
    .flag = "cache-type-k", .aliases = {"-ctk"}, .value_name = "TYPE", .help = "The type of cached keys",
    .syntax = Syntax::word, .pinned = "f16", .without_flag = "f16", .shapes_plan = true}};

inline constexpr Setting<std::string> cache_type_v{{"cache_type_v"}, {
    .flag = "cache-type-v", .aliases = {"-ctv"}, .value_name = "TYPE", .help = "The type of cached values",
    .syntax = Syntax::word, .pinned = "f16", .without_flag = "f16", .shapes_plan = true}};

/// Or the text `automatic`.
inline constexpr Setting<bool> flash_attention{{"flash_attention"}, {
    .flag = "flash-attention", .aliases = {"-fa", "--flash-attn"}, .value_name = "on|off|auto",
    .help = "Fused attention", .syntax = Syntax::on_off_or_auto, .pinned = "on", .without_flag = "0"}};

inline constexpr Setting<bool> mmap{{"mmap"}, {
    .flag = "mmap", .aliases = {"-mmp"}, .value_name = "on|off", .help = "Map the model's file [on]",
    .syntax = Syntax::on_or_off, .without_flag = "1"}};

inline constexpr Setting<std::int64_t> threads{{"threads"}, {
    .flag = "threads", .aliases = {"-t"}, .value_name = "N", .help = "CPU threads",
    .syntax = Syntax::whole_number, .lowest = 1, .highest = 4096, .pinned = every_core}};

inline constexpr Setting<std::int64_t> depth{{"depth"}, {
    .flag = "depth", .aliases = {"-d", "--n-depth"}, .value_name = "N",
    .help = "Tokens in the cache before a test starts",
    .syntax = Syntax::whole_number, .pinned = "0", .without_flag = "0", .shapes_plan = true}};
// clang-format on

/// In the order in which sweeps nest, outermost first.
inline constexpr auto all = std::to_array<AnySetting>(
    {logical_devices,  memory_cap,        devices,         split_mode, tensor_split, gpu_layers, main_gpu,
     tensor_overrides, cpu_expert_layers, cache_on_cpu,    lora,       sequences,    batch,      ubatch,
     cache_type_k,     cache_type_v,      flash_attention, mmap,       threads,      depth});

/// Null for a setting that only the arms know.
constexpr const AnySetting* with_key(std::string_view key) {
    for (const AnySetting& known : all) {
        if (key == known.key) {
            return &known;
        }
    }
    return nullptr;
}

// The lab sets these two itself, in the cells that a server runs.
inline constexpr Key<std::int64_t> server_slots{"server_slots"};
inline constexpr Key<std::string> speculation{"speculation"};

} // namespace setting

/// What an arm says of itself once it has loaded a model.
namespace reported {

inline constexpr Key<std::string> devices{setting::devices.key};
inline constexpr Key<std::string> gpu{"gpu"};
inline constexpr Key<std::int64_t> weight_bytes{"weight_bytes"};
inline constexpr Key<std::int64_t> memory_bytes{"memory_bytes"};

} // namespace reported
} // namespace fuselab::bench
