#include "engine/formats/quantize.hpp"

#include "engine/base/error.hpp"
#include "engine/formats/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

namespace fuselab::engine {
namespace {

using Values = std::span<const float>;

float inverse_or_zero(float x) {
    return x == 0 ? 0 : 1 / x;
}

/// NaN becomes `low`.
int nearest_within(float x, int low, int high) {
    const float rounded = std::round(x);
    return rounded >= static_cast<float>(low) ? static_cast<int>(std::min(rounded, static_cast<float>(high)))
                                              : low;
}

/// The first value of the largest magnitude, with its sign; NaN if there is one, so that it reaches the
/// scale.
float extreme_of(Values values) {
    float extreme = 0;
    for (const float value : values) {
        if (std::abs(value) > std::abs(extreme) || std::isnan(value)) {
            extreme = value;
        }
    }
    return extreme;
}

float value_of(float value, int /*i*/) {
    return value;
}

float value_of(Half value, int /*i*/) {
    return to_float(value);
}

float value_of(BFloat16 value, int /*i*/) {
    return to_float(value);
}

float value_of(const BlockQ4& block, int i) {
    return to_float(block.scale) * static_cast<float>(block.code(i) - 8);
}

float value_of(const BlockQ8& block, int i) {
    return to_float(block.scale) * static_cast<float>(block.codes[i]);
}

template <class Block>
    requires requires { Block::largest_code; }
float value_of(const Block& block, int i) {
    const GroupScales& scales = block.scales;
    const float step = to_float(scales.scale) * static_cast<float>(scales.group_scale(i / 32));
    const float offset = to_float(scales.min_scale) * static_cast<float>(scales.group_min(i / 32));
    return step * static_cast<float>(block.code(i)) - offset;
}

float value_of(const BlockQ6K& block, int i) {
    const float step = to_float(block.scale) * static_cast<float>(block.group_scales[i / 16]);
    return step * static_cast<float>(block.code(i) - 32);
}

void encode(Values values, float& value) {
    value = values[0];
}

void encode(Values values, Half& value) {
    value = to_half(values[0]);
}

void encode(Values values, BFloat16& value) {
    value = to_bfloat16(values[0]);
}

void encode(Values values, BlockQ4& block) {
    const float step = extreme_of(values) / -8;
    const float inverse = inverse_or_zero(step);
    block.scale = to_half(step);
    for (int i = 0; i < BlockQ4::values; ++i) {
        const float shifted = values[i] * inverse + 8.5F;
        block.set_code(i, shifted >= 0 ? static_cast<int>(std::min(shifted, 15.0F)) : 0);
    }
}

void encode(Values values, BlockQ8& block) {
    const float step = std::abs(extreme_of(values)) / 127;
    const float inverse = inverse_or_zero(step);
    block.scale = to_half(step);
    for (int i = 0; i < BlockQ8::values; ++i) {
        block.codes[i] = static_cast<std::int8_t>(nearest_within(values[i] * inverse, -127, 127));
    }
}

template <class Block>
    requires requires { Block::largest_code; }
void encode(Values values, Block& block) {
    std::array<float, 8> steps{};
    std::array<float, 8> offsets{};
    for (int g = 0; g < 8; ++g) {
        const auto [lowest, highest] = std::ranges::minmax(values.subspan(g * 32L, 32));
        offsets[g] = std::max(-lowest, 0.0F);
        steps[g] = (highest + offsets[g]) / Block::largest_code;
    }
    block.scales.scale = to_half(extreme_of(steps) / 63);
    block.scales.min_scale = to_half(extreme_of(offsets) / 63);
    const float scale = to_float(block.scales.scale);
    const float min_scale = to_float(block.scales.min_scale);
    for (int g = 0; g < 8; ++g) {
        const int group_scale = nearest_within(steps[g] * inverse_or_zero(scale), 0, 63);
        const int group_min = nearest_within(offsets[g] * inverse_or_zero(min_scale), 0, 63);
        block.scales.set_group(g, group_scale, group_min);
        const float inverse = inverse_or_zero(scale * static_cast<float>(group_scale));
        const float offset = min_scale * static_cast<float>(group_min);
        for (int i = g * 32; i < (g + 1) * 32; ++i) {
            block.set_code(i, nearest_within((values[i] + offset) * inverse, 0, Block::largest_code));
        }
    }
}

void encode(Values values, BlockQ6K& block) {
    std::array<float, 16> steps{};
    for (int g = 0; g < 16; ++g) {
        steps[g] = extreme_of(values.subspan(g * 16L, 16)) / -32;
    }
    block.scale = to_half(extreme_of(steps) / -128);
    const float scale = to_float(block.scale);
    for (int g = 0; g < 16; ++g) {
        const int group_scale = nearest_within(steps[g] * inverse_or_zero(scale), -128, 127);
        block.group_scales[g] = static_cast<std::int8_t>(group_scale);
        const float inverse = inverse_or_zero(scale * static_cast<float>(group_scale));
        for (int i = g * 16; i < (g + 1) * 16; ++i) {
            block.set_code(i, nearest_within(values[i] * inverse, -32, 31) + 32);
        }
    }
}

/// Calls `each(block, first_value, first_byte)` with a zeroed block of the type, for every block of a row.
template <class Each>
void for_each_block(DataType type, std::size_t values, const Each& each) {
    const auto per_block = static_cast<std::size_t>(layout_of(type).block_values);
    if (values % per_block != 0) {
        throw Error(ErrorKind::internal,
                    std::to_string(values) + " values are not whole blocks of " + std::string(name_of(type)));
    }
    const auto walk = [&](auto zero) {
        for (std::size_t index = 0; index < values / per_block; ++index) {
            each(zero, index * per_block, index * sizeof(zero));
        }
    };
    switch (type) {
    case DataType::f32:
        return walk(float{});
    case DataType::f16:
        return walk(Half{});
    case DataType::bf16:
        return walk(BFloat16{});
    case DataType::q4_0:
        return walk(BlockQ4{});
    case DataType::q8_0:
        return walk(BlockQ8{});
    case DataType::q4_k:
        return walk(BlockQ4K{});
    case DataType::q5_k:
        return walk(BlockQ5K{});
    case DataType::q6_k:
        return walk(BlockQ6K{});
    case DataType::i32:
    case DataType::q8_1:
        break;
    }
    throw Error(ErrorKind::internal, std::string(name_of(type)) + " is not a weight type");
}

template <class Block>
constexpr int values_in() {
    if constexpr (std::is_class_v<Block>) {
        return Block::values;
    } else {
        return 1;
    }
}

} // namespace

void dequantize_row(DataType type, const std::byte* row, std::span<float> values) {
    for_each_block(type, values.size(), [&]<class Block>(Block block, std::size_t value, std::size_t byte) {
        std::memcpy(&block, row + byte, sizeof(block));
        for (int i = 0; i < values_in<Block>(); ++i) {
            values[value + i] = value_of(block, i);
        }
    });
}

void quantize_row(DataType type, std::span<const float> values, std::byte* row) {
    for_each_block(type, values.size(), [&]<class Block>(Block block, std::size_t value, std::size_t byte) {
        encode(values.subspan(value, values_in<Block>()), block);
        std::memcpy(row + byte, &block, sizeof(block));
    });
}

std::vector<float> dequantized(DataType type, std::span<const std::byte> bytes) {
    const TypeLayout layout = layout_of(type);
    std::vector<float> values(bytes.size() / layout.block_bytes * layout.block_values);
    dequantize_row(type, bytes.data(), values);
    return values;
}

std::vector<std::byte> quantized(DataType type, std::span<const float> values) {
    std::vector<std::byte> bytes(bytes_of(type, std::ssize(values)));
    quantize_row(type, values, bytes.data());
    return bytes;
}

} // namespace fuselab::engine
