// The one form in which back ends see quantized weights, whatever their bits look like in a file: groups of
// 32 codes with their factors. Kernels are written for a Coding, so types that share one share their kernels.
#pragma once

#include "engine/formats/half.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace fuselab::engine {

inline constexpr int group_values = 32;

/// Weight i is `unit * multiples[i / 16] * (level(codes[i]) - zero) - minimum_unit * minimum_multiple`.
struct Group {
    std::array<std::uint8_t, group_values> codes{};
    Half unit{};
    std::uint8_t exponent = 0; // under Scaling::exponent the unit is 2^(exponent - 128)
    std::array<std::int8_t, 2> multiples = {1, 1};
    Half minimum_unit{};
    std::uint8_t minimum_multiple = 0;
};

/// Which of a Group's factors are in use.
enum class Scaling : std::uint8_t {
    unit,
    exponent,
    multiple,     // a unit, and one multiple for the group
    per_half,     // a unit, and a multiple for each half
    with_minimum, // two units, and a multiple of each from 0 to 63
};

/// What a code stands for.
enum class Levels : std::uint8_t {
    even,   // itself
    signs,  // twice itself
    curved, // IQ4's sixteen steps, which are closer near zero
    e2m1,   // a four-bit float, doubled
};

constexpr float unit_of_exponent(std::uint32_t exponent) {
    return std::bit_cast<float>(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23U);
}

/// `UnitValues` adjacent weights have the same units.
template <int Bits, int Zero, Scaling How, int UnitValues, Levels Steps = Levels::even>
struct Coding {
    static constexpr int bits = Bits;
    static constexpr int zero = Zero;
    static constexpr Scaling scaling = How;
    static constexpr int unit_groups = UnitValues / group_values;
    static constexpr Levels levels = Steps;

    /// Back ends keep a code in one or two planes, each of a width that divides a byte.
    static constexpr int low_bits = std::bit_floor(unsigned{Bits});
    static constexpr int high_bits = Bits - low_bits;
    static constexpr bool has_table = Steps == Levels::curved || Steps == Levels::e2m1;
    static constexpr bool has_multiples = How != Scaling::unit && How != Scaling::exponent;

    /// From 0 to 255.
    static constexpr int level(int code) {
        if constexpr (Steps == Levels::curved) {
            return Zero + std::array{-127, -104, -83, -65, -49, -35, -22, -10, //
                                     1,    13,   25,  38,  53,  69,  89,  113}[code];
        } else if constexpr (Steps == Levels::e2m1) {
            return Zero + (code < 8 ? 1 : -1) * std::array{0, 1, 2, 3, 4, 6, 8, 12}[code % 8];
        } else {
            return Steps == Levels::signs ? 2 * code : code;
        }
    }

    static constexpr int highest_level() {
        int highest = 0;
        for (int code = 0; code < 1 << Bits; ++code) {
            highest = std::max(highest, level(code));
        }
        return highest;
    }

    /// From one level of weight i to the next.
    static constexpr float step(const Group& group, int i) {
        const float unit = How == Scaling::exponent ? unit_of_exponent(group.exponent) : to_float(group.unit);
        return unit * static_cast<float>(group.multiples[i / 16]);
    }

    static constexpr float value(const Group& group, int i) {
        const float above = step(group, i) * static_cast<float>(level(group.codes[i]) - Zero);
        if constexpr (How == Scaling::with_minimum) {
            return above - to_float(group.minimum_unit) * static_cast<float>(group.minimum_multiple);
        } else {
            return above;
        }
    }
};

} // namespace fuselab::engine
