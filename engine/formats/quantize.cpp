#include "engine/formats/quantize.hpp"

#include "engine/base/error.hpp"
#include "engine/formats/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <ranges>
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

void decode(float number, float* values) {
    *values = number;
}

void decode(Half number, float* values) {
    *values = to_float(number);
}

void decode(BFloat16 number, float* values) {
    *values = to_float(number);
}

template <class Block>
void decode(const Block& block, float* values) {
    for (int g = 0; g < Block::groups; ++g) {
        const Group group = block.group(g);
        for (int i = 0; i < group_values; ++i) {
            *values++ = Block::Code::value(group, i);
        }
    }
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
        block.codes.set(i, shifted >= 0 ? static_cast<int>(std::min(shifted, 15.0F)) : 0);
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

/// The first code whose `value_of` is nearest.
int nearest_code(float x, int codes, const auto& value_of) {
    return std::ranges::min(std::views::iota(0, codes), {},
                            [&](int code) { return std::abs(value_of(code) - x); });
}

void encode(Values values, BlockTq4& block) {
    BlockTq4::Values rotated{};
    for (int i = 0; i < group_values; ++i) {
        rotated[i] = values[i] * BlockTq4::factor(i);
    }
    BlockTq4::mix(rotated);
    for (int half = 0; half < 2; ++half) {
        const Values part = Values(rotated).subspan(half * 16L, 16);
        const float rms = std::sqrt(std::inner_product(part.begin(), part.end(), part.begin(), 0.0F) / 16);
        block.scales[half] = to_half(rms);
        for (int i = 0; i < 16; ++i) {
            block.codes.set(half * 16 + i,
                            nearest_code(part[i] * inverse_or_zero(rms), 16, BlockTq4::centroid));
        }
    }
}

template <class Block>
float signed_level(int code) {
    return static_cast<float>(Block::Code::level(code) - Block::Code::zero);
}

/// The step that gives the extreme value the level farthest from zero. With two levels, the mean magnitude.
template <class Block>
float step_for(Values values) {
    if constexpr (Block::codes_in_use == 2) {
        const auto add = [](float sum, float value) { return sum + std::abs(value); };
        return std::accumulate(values.begin(), values.end(), 0.0F, add) / static_cast<float>(values.size());
    } else if constexpr (Block::Code::bits == 2) {
        return std::abs(extreme_of(values)); // these types are for ternary weights
    } else {
        const int farthest = std::ranges::max(std::views::iota(0, Block::codes_in_use), {},
                                              [](int code) { return std::abs(signed_level<Block>(code)); });
        return extreme_of(values) / signed_level<Block>(farthest);
    }
}

/// Chooses the codes for a group whose factors are set.
template <class Block>
void finish_group(Values values, Group group, int g, Block& block) {
    using Code = typename Block::Code;
    const float minimum = to_float(group.minimum_unit) * static_cast<float>(group.minimum_multiple);
    for (int i = 0; i < group_values; ++i) {
        const float level = (values[g * group_values + i] + minimum) * inverse_or_zero(Code::step(group, i));
        if constexpr (Code::levels == Levels::even) {
            group.codes[i] =
                nearest_within(level, -Code::zero, Block::codes_in_use - 1 - Code::zero) + Code::zero;
        } else {
            group.codes[i] = nearest_code(level, Block::codes_in_use, signed_level<Block>);
        }
    }
    block.set_group(g, group);
}

template <class Block>
    requires(!Block::Code::has_multiples)
void encode(Values values, Block& block) {
    const float step = step_for<Block>(values);
    // Half as much again rounds the exponent to the nearest.
    const auto exponent = static_cast<std::uint8_t>(std::clamp(std::ilogb(1.5F * step), -128, 126) + 128);
    for (int g = 0; g < Block::groups; ++g) {
        finish_group(values, {.unit = to_half(step), .exponent = exponent}, g, block);
    }
}

template <class Block>
    requires(Block::Code::scaling == Scaling::multiple || Block::Code::scaling == Scaling::per_half)
void encode(Values values, Block& block) {
    constexpr std::size_t span = Block::Code::scaling == Scaling::per_half ? 16 : group_values;
    std::array<float, 2 * Block::groups> steps{};
    for (std::size_t half = 0; half < steps.size(); ++half) {
        steps[half] = step_for<Block>(values.subspan(half * 16 / span * span, span));
    }
    Group group{.unit = to_half(extreme_of(steps) / Block::lowest_multiple)};
    for (int g = 0; g < Block::groups; ++g) {
        for (int half = 0; half < 2; ++half) {
            group.multiples[half] =
                nearest_within(steps[2 * g + half] * inverse_or_zero(to_float(group.unit)),
                               Block::lowest_multiple, -Block::lowest_multiple - 1);
        }
        finish_group(values, group, g, block);
    }
}

template <class Block>
    requires(Block::Code::scaling == Scaling::with_minimum)
void encode(Values values, Block& block) {
    std::array<float, Block::groups> steps{};
    std::array<float, Block::groups> minima{};
    for (int g = 0; g < Block::groups; ++g) {
        const auto [lowest, highest] = std::ranges::minmax(values.subspan(g * group_values, group_values));
        minima[g] = std::max(-lowest, 0.0F);
        steps[g] = (highest + minima[g]) / (Block::codes_in_use - 1);
    }
    Group group{.unit = to_half(extreme_of(steps) / 63), .minimum_unit = to_half(extreme_of(minima) / 63)};
    for (int g = 0; g < Block::groups; ++g) {
        group.multiples.fill(nearest_within(steps[g] * inverse_or_zero(to_float(group.unit)), 0, 63));
        group.minimum_multiple =
            nearest_within(minima[g] * inverse_or_zero(to_float(group.minimum_unit)), 0, 63);
        finish_group(values, group, g, block);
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
    with_block_or_number(type, [&]<class Block>() {
        for (std::size_t index = 0; index < values / per_block; ++index) {
            each(Block{}, index * per_block, index * sizeof(Block));
        }
    });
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
        decode(block, &values[value]);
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
