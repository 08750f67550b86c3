// The element types of tensors: their names, their numbers in GGUF, and the size of each one's blocks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fuselab::engine {

enum class DataType : std::uint8_t {
    f32,
    f16,
    bf16,
    q4_0,
    q8_0,
    q4_k,
    q5_k,
    q6_k,
    q3_k,
    iq4_nl,
    iq4_xs,
    mxfp4,
    q2_0,
    q1_0,
    tq1_0,
    tq2_0,
    pq2_0,
    ptq1_0,
    tq4_1s,
    // Those from here on are never weights.
    i32,
    q8_1, // 32 signed bytes with an f32 scale and sum, laid out as the back end likes
};

struct TypeLayout {
    DataType type;
    std::string_view name;
    std::int64_t block_values;
    std::size_t block_bytes;
    std::uint32_t gguf_number;
    std::uint32_t file_type; // llama.cpp's label for a model that is mostly of this type
};

inline constexpr auto type_layouts = std::to_array<TypeLayout>({
    {DataType::f32, "f32", 1, 4, 0, 0},
    {DataType::f16, "f16", 1, 2, 1, 1},
    {DataType::bf16, "bf16", 1, 2, 30, 32},
    {DataType::q4_0, "q4_0", 32, 18, 2, 2},
    {DataType::q8_0, "q8_0", 32, 34, 8, 7},
    {DataType::q4_k, "q4_k", 256, 144, 12, 14},
    {DataType::q5_k, "q5_k", 256, 176, 13, 16},
    {DataType::q6_k, "q6_k", 256, 210, 14, 18},
    {DataType::q3_k, "q3_k", 256, 110, 11, 11},
    {DataType::iq4_nl, "iq4_nl", 32, 18, 20, 25},
    {DataType::iq4_xs, "iq4_xs", 256, 136, 23, 30},
    {DataType::mxfp4, "mxfp4", 32, 17, 39, 38},
    {DataType::q2_0, "q2_0", 64, 18, 42, 41},
    {DataType::q1_0, "q1_0", 128, 18, 41, 40},
    {DataType::tq1_0, "tq1_0", 256, 54, 34, 36},
    {DataType::tq2_0, "tq2_0", 256, 66, 35, 37},
    {DataType::pq2_0, "pq2_0", 128, 34, 142, 141},
    {DataType::ptq1_0, "ptq1_0", 128, 28, 143, 143},
    {DataType::tq4_1s, "tq4_1s", 32, 20, 46, 44},
    {DataType::i32, "i32", 1, 4, 26, 0},
    {DataType::q8_1, "q8_1", 32, 40, 9, 0},
});

inline constexpr auto weight_types = [] {
    std::array<DataType, static_cast<std::size_t>(DataType::i32)> types{};
    for (std::size_t i = 0; i < types.size(); ++i) {
        types[i] = type_layouts[i].type;
    }
    return types;
}();

constexpr TypeLayout layout_of(DataType type) {
    return type_layouts[static_cast<std::size_t>(type)];
}

constexpr std::string_view name_of(DataType type) {
    return layout_of(type).name;
}

constexpr bool is_quantized(DataType type) {
    return layout_of(type).block_values > 1;
}

/// The size of `values` elements, which must fill whole blocks.
constexpr std::size_t bytes_of(DataType type, std::int64_t values) {
    const TypeLayout layout = layout_of(type);
    return static_cast<std::size_t>(values / layout.block_values) * layout.block_bytes;
}

} // namespace fuselab::engine
