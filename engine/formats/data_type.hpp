// The element types of tensors, and the size of each one's blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace fuselab::engine {

enum class DataType : std::uint8_t {
    f32,
    f16,
    bf16,
    i32,
    q4_0,
    q8_0,
    q4_k,
    q5_k,
    q6_k,
    q8_1, // activations only: 32 signed bytes with an f32 scale and sum, laid out as the back end likes
};

struct TypeLayout {
    std::string_view name;
    std::int64_t block_values;
    std::size_t block_bytes;
};

constexpr TypeLayout layout_of(DataType type) {
    switch (type) {
    case DataType::f32:
        return {"f32", 1, 4};
    case DataType::f16:
        return {"f16", 1, 2};
    case DataType::bf16:
        return {"bf16", 1, 2};
    case DataType::i32:
        return {"i32", 1, 4};
    case DataType::q4_0:
        return {"q4_0", 32, 18};
    case DataType::q8_0:
        return {"q8_0", 32, 34};
    case DataType::q4_k:
        return {"q4_k", 256, 144};
    case DataType::q5_k:
        return {"q5_k", 256, 176};
    case DataType::q6_k:
        return {"q6_k", 256, 210};
    case DataType::q8_1:
        return {"q8_1", 32, 40};
    }
    return {"unknown", 1, 0};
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
