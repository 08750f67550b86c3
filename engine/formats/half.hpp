// The two 16-bit floating-point formats, converted in portable code. Narrowing rounds to nearest, ties to
// even.
#pragma once

#include <bit>
#include <cstdint>

namespace fuselab::engine {

/// The bits of an IEEE 754 binary16.
enum class Half : std::uint16_t {};

/// The upper half of the bits of an f32.
enum class BFloat16 : std::uint16_t {};

constexpr float to_float(Half half) {
    const auto bits = static_cast<std::uint32_t>(half);
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::uint32_t exponent_shift = magnitude >= 0x7C00U ? 255 - 31 : 127 - 15;
    const std::uint32_t normal = (magnitude << 13U) + (exponent_shift << 23U);
    return std::bit_cast<float>(sign | (magnitude < 0x400U ? subnormal : normal));
}

constexpr Half to_half(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
    std::uint32_t result = 0;
    if (magnitude > 0x7F800000U) {
        result = 0x7E00U; // NaN
    } else if (magnitude >= std::bit_cast<std::uint32_t>(65520.0F)) {
        result = 0x7C00U; // infinity
    } else if (magnitude < std::bit_cast<std::uint32_t>(0x1p-14F)) {
        // Just above 0.5 an f32 steps by 2^-24, as a subnormal half does, so the sum does the rounding.
        result = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                 std::bit_cast<std::uint32_t>(0.5F);
    } else {
        const std::uint32_t odd = (magnitude >> 13U) & 1U;
        result = (magnitude - ((127U - 15U) << 23U) + 0xFFFU + odd) >> 13U;
    }
    return static_cast<Half>(((bits >> 16U) & 0x8000U) | result);
}

constexpr float to_float(BFloat16 value) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16U);
}

constexpr BFloat16 to_bfloat16(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) {
        return static_cast<BFloat16>((bits >> 16U) | 0x40U); // rounding could turn a NaN into infinity
    }
    const std::uint32_t odd = (bits >> 16U) & 1U;
    return static_cast<BFloat16>((bits + 0x7FFFU + odd) >> 16U);
}

} // namespace fuselab::engine
