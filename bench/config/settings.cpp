#include "bench/config/settings.hpp"

#include "bench/config/values.hpp"
#include "bench/core/device_name.hpp"
#include "bench/system/machine.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

constexpr int most_positions = 1 << 26; // so that sums of them fit an int

using Values = std::vector<Value>;

auto whole_number(int lowest, int highest = most_positions) {
    return [=](const std::string& text) {
        Values values;
        for (const int number : parse_range(text, lowest, highest)) {
            values.emplace_back(std::int64_t{number});
        }
        return values;
    };
}

Values on_or_off(const std::string& text) {
    return {parse_switch(text)};
}

Values as_typed(const std::string& text) {
    return {text};
}

/// Forks have cache types and split modes of their own, so each arm judges these.
Values word(const std::string& text) {
    return {lower_case(text)};
}

Values split_mode(const std::string& text) {
    const std::vector<std::string> known{"none", "layer", "row", "tensor"};
    std::string mode = lower_case(text);
    if (std::ranges::count(known, mode) == 0 && nearest_spelling(mode, known)) {
        throw unknown_name("split mode", text, known);
    }
    return {mode};
}

Values devices(const std::string& text) {
    std::vector<std::string> names = split_list(text, '/');
    std::ranges::transform(names, names.begin(), usual_spelling);
    return {lower_case(text) == "none" ? "CPU" : fmt::to_string(fmt::join(names, "/"))};
}

Values shares(const std::string& text) {
    std::string joined = text;
    std::ranges::replace(joined, ';', '/'); // llama-bench takes both
    const std::vector<std::string> parts = split_list(joined, '/');
    const auto is_negative = [](const std::string& part) { return parse_number(part) < 0; };
    const auto is_zero = [](const std::string& part) { return parse_number(part) == 0; };
    if (std::ranges::any_of(parts, is_negative) || std::ranges::all_of(parts, is_zero)) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a split", text),
                    "give each device a share of 0 or more, as in 3/1");
    }
    return {fmt::to_string(fmt::join(parts, "/"))};
}

} // namespace

Value SettingDefinition::parse_one(const std::string& text) const {
    const Values values = parse(text);
    if (values.size() > 1) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a range", text), "give one value here");
    }
    return values.front();
}

const std::vector<SettingDefinition>& setting_definitions() {
    const auto number = [](std::int64_t value) { return Value(value); };
    const auto text = [](const char* value) { return Value(std::string(value)); };
    // clang-format off
    static const std::vector<SettingDefinition> definitions{
        {"logical_devices", "logical-devices", {}, "N",
         "Show the one GPU, or the CPU, as this many devices", whole_number(1, 64)},
        {"memory_cap", "memory-cap", {}, "SIZE/SIZE",
         "The most memory for each of the engine's devices, as in 512MiB/2GiB", as_typed},
        {"devices", "device", {"-dev", "--devices"}, "A/B",
         "Devices in order, or CPU", devices},
        {"split_mode", "split-mode", {"-sm"}, "none|layer|row|tensor",
         "How a model is shared between devices", split_mode, text("layer")},
        {"tensor_split", "tensor-split", {"-ts"}, "1/1",
         "Each device's share", shares},
        {"gpu_layers", "gpu-layers", {"-ngl", "--n-gpu-layers"}, "N",
         "Layers on GPUs [all]", whole_number(-1)},
        {"batch", "batch", {"-b", "--batch-size"}, "N",
         "The most tokens in one call", whole_number(1), number(2048)},
        {"ubatch", "ubatch", {"-ub", "--ubatch-size"}, "N",
         "The most tokens in one evaluation", whole_number(1), number(512)},
        {"cache_type_k", "cache-type-k", {"-ctk"}, "TYPE",
         "The type of cached keys", word, text("f16")},
        {"cache_type_v", "cache-type-v", {"-ctv"}, "TYPE",
         "The type of cached values", word, text("f16")},
        {"flash_attention", "flash-attention", {"-fa", "--flash-attn"}, "on|off",
         "Fused attention", on_or_off, Value(true)},
        {"mmap", "mmap", {"-mmp"}, "on|off",
         "Map the model's file [on]", on_or_off},
        {"threads", "threads", {"-t"}, "N",
         "CPU threads", whole_number(1, 4096), number(usable_cores())},
        {"depth", "depth", {"-d", "--n-depth"}, "N",
         "Tokens in the cache before a test starts", whole_number(0), number(0)},
    };
    // clang-format on
    return definitions;
}

Value parse_free_value(const std::string& text) {
    if (text == "true" || text == "false") {
        return text == "true";
    }
    if (const auto integer = as_number<std::int64_t>(text)) {
        return *integer;
    }
    if (const auto real = as_number<double>(text); real && std::isfinite(*real)) {
        return *real;
    }
    return text;
}

} // namespace fuselab::bench
