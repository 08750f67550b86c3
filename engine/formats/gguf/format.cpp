#include "engine/formats/gguf/format.hpp"

#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::engine {
namespace {

/// Upstream's, by number, to name one that the engine lacks. The gaps are types that ggml has withdrawn.
constexpr auto type_names = std::to_array<std::string_view>(
    {"F32",   "F16",    "Q4_0",  "Q4_1", "",     "",        "Q5_0",   "Q5_1",    "Q8_0",  "Q8_1",   "Q2_K",
     "Q3_K",  "Q4_K",   "Q5_K",  "Q6_K", "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S",
     "IQ2_S", "IQ4_XS", "I8",    "I16",  "I32",  "I64",     "F64",    "IQ1_M",   "BF16",  "",       "",
     "",      "TQ1_0",  "TQ2_0", "",     "",     "",        "MXFP4",  "NVFP4",   "Q1_0",  "Q2_0"});

std::string readable_types() {
    std::string names;
    for (const DataType type : weight_types) {
        names += fmt::format("{}{}", names.empty() ? "" : ", ", upper_case(name_of(type)));
    }
    return names;
}

} // namespace

DataType weight_type_numbered(std::uint32_t number, std::string_view tensor) {
    for (const DataType type : weight_types) {
        if (layout_of(type).gguf_number == number) {
            return type;
        }
    }
    const bool named = number < type_names.size() && !type_names[number].empty();
    const std::string name = named ? std::string(type_names[number]) : fmt::format("number {}", number);
    throw malformed(
        fmt::format("tensor {} has weight type {}, which the engine lacks", quoted_name(tensor), name),
        "it reads " + readable_types());
}

std::size_t data_alignment(const Metadata& metadata) {
    const std::int64_t alignment = metadata.integer("general.alignment").value_or(32);
    if (alignment < 8 || alignment > (1 << 30) || alignment % 8 != 0) {
        throw malformed(fmt::format("general.alignment is {}, not a multiple of 8 up to 2^30", alignment));
    }
    return static_cast<std::size_t>(alignment);
}

std::string quoted_name(std::string_view name) {
    constexpr std::size_t longest = 100;
    std::string shown(name.substr(0, longest));
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
    return fmt::format("'{}{}'", shown, name.size() > longest ? "..." : "");
}

} // namespace fuselab::engine
