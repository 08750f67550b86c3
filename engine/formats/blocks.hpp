// Each quantized weight type's block, as GGUF stores it. A block names its Coding, gives its groups in that
// form, and takes them back while it is still zeroed.
#pragma once

#include "engine/base/error.hpp"
#include "engine/formats/data_type.hpp"
#include "engine/formats/fields.hpp"

#include <string>

namespace fuselab::engine {

template <DataType Type, class TheCoding>
struct BlockOf {
    using Code = TheCoding;
    static constexpr DataType type = Type;
    static constexpr int values = layout_of(Type).block_values;
    static constexpr int groups = values / group_values;
    /// What the block has room for, where that is less than its coding has.
    static constexpr int codes_in_use = 1 << Code::bits;
    static constexpr int lowest_multiple = -128;
};

/// A scale, and then the codes in runs of `Run` bytes.
template <DataType Type, class Code, int Run>
struct PlainBlock : BlockOf<Type, Code> {
    Half scale;
    Fields<layout_of(Type).block_values, Code::bits, Run> codes;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result{.unit = scale};
        codes.get_group(g, result.codes);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        codes.set_group(g, from.codes);
    }
};

using TwoBitCoding = Coding<2, 1, Scaling::unit, 128>;

/// Codes for -1, 0 and 1, and then a scale. Back ends keep two bits for each, even of those in base three.
template <DataType Type, class Codes>
struct TernaryBlock : BlockOf<Type, TwoBitCoding> {
    static constexpr int codes_in_use = 3;

    Codes codes;
    Half scale;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result{.unit = scale};
        codes.get_group(g, result.codes);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        codes.set_group(g, from.codes);
    }
};

using BlockQ4 = PlainBlock<DataType::q4_0, Coding<4, 8, Scaling::unit, 32>, 16>;
using BlockIq4Nl = PlainBlock<DataType::iq4_nl, Coding<4, 128, Scaling::unit, 32, Levels::curved>, 16>;
using BlockQ2 = PlainBlock<DataType::q2_0, Coding<2, 1, Scaling::unit, 64>, 1>;
using BlockPq2 = PlainBlock<DataType::pq2_0, TwoBitCoding, 1>;
using BlockQ1 = PlainBlock<DataType::q1_0, Coding<1, 1, Scaling::unit, 128, Levels::signs>, 1>;
using BlockTq2 = TernaryBlock<DataType::tq2_0, Fields<256, 2, 32>>;
using BlockTq1 = TernaryBlock<DataType::tq1_0, Trits<256>>;
using BlockPtq1 = TernaryBlock<DataType::ptq1_0, Trits<128>>;

struct BlockQ8 : BlockOf<DataType::q8_0, Coding<8, 128, Scaling::unit, 32>> {
    Half scale;
    std::array<std::int8_t, 32> codes;

    [[nodiscard]] constexpr Group group(int /*g*/) const {
        Group result{.unit = scale};
        for (int i = 0; i < group_values; ++i) {
            result.codes[i] = codes[i] + Code::zero;
        }
        return result;
    }
};

struct BlockMxfp4 : BlockOf<DataType::mxfp4, Coding<4, 12, Scaling::exponent, 32, Levels::e2m1>> {
    std::uint8_t exponent;
    Fields<32, 4, 16> codes;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result{.exponent = exponent};
        codes.get_group(g, result.codes);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        exponent = from.exponent;
        codes.set_group(g, from.codes);
    }
};

/// The factors of Q4_K and Q5_K.
struct GroupScales {
    Half scale;
    Half min_scale;
    /// Six bits each. Bytes 0-3 hold the first four scales and bytes 4-7 the first four minima, below the top
    /// two bits of the last four; bytes 8-11 hold the rest of those, a scale's in the low half.
    std::array<std::uint8_t, 12> packed;

    /// With no codes yet.
    [[nodiscard]] constexpr Group group(int g) const {
        const std::int8_t multiple =
            g < 4 ? packed[g] & 63 : (packed[g + 4] & 15) | (packed[g - 4] >> 6 << 4);
        const std::uint8_t minimum =
            g < 4 ? packed[g + 4] & 63 : (packed[g + 4] >> 4) | (packed[g] >> 6 << 4);
        return {.unit = scale,
                .multiples = {multiple, multiple},
                .minimum_unit = min_scale,
                .minimum_multiple = minimum};
    }

    constexpr void set_multiples(int g, int multiple, int minimum) {
        if (g < 4) {
            packed[g] |= multiple;
            packed[g + 4] |= minimum;
        } else {
            packed[g + 4] = (multiple & 15) | (minimum & 15) << 4;
            packed[g - 4] |= multiple >> 4 << 6;
            packed[g] |= minimum >> 4 << 6;
        }
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        min_scale = from.minimum_unit;
        set_multiples(g, from.multiples[0], from.minimum_multiple);
    }
};

struct BlockQ4K : BlockOf<DataType::q4_k, Coding<4, 0, Scaling::with_minimum, 256>> {
    GroupScales scales;
    Fields<256, 4, 32> nibbles;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result = scales.group(g);
        nibbles.get_group(g, result.codes);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scales.set_group(g, from);
        nibbles.set_group(g, from.codes);
    }
};

struct BlockQ5K : BlockOf<DataType::q5_k, Coding<5, 0, Scaling::with_minimum, 256>> {
    GroupScales scales;
    Fields<256, 1, 32> fifth_bits;
    Fields<256, 4, 32> nibbles;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result = scales.group(g);
        nibbles.get_group(g, result.codes);
        fifth_bits.get_group(g, result.codes, 4);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scales.set_group(g, from);
        nibbles.set_group(g, from.codes);
        fifth_bits.set_group(g, from.codes, 4);
    }
};

struct BlockQ6K : BlockOf<DataType::q6_k, Coding<6, 32, Scaling::per_half, 256>> {
    Fields<256, 4, 64> nibbles;
    Fields<256, 2, 32> high_pairs;
    std::array<std::int8_t, 16> group_scales;
    Half scale;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result{.unit = scale, .multiples = {group_scales[2 * g], group_scales[2 * g + 1]}};
        nibbles.get_group(g, result.codes);
        high_pairs.get_group(g, result.codes, 4);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        group_scales[2 * g] = from.multiples[0];
        group_scales[2 * g + 1] = from.multiples[1];
        nibbles.set_group(g, from.codes);
        high_pairs.set_group(g, from.codes, 4);
    }
};

struct BlockQ3K : BlockOf<DataType::q3_k, Coding<3, 4, Scaling::per_half, 256>> {
    static constexpr int lowest_multiple = -32;

    Fields<256, 1, 32> third_bits;
    Fields<256, 2, 32> low_pairs;
    Fields<16, 4, 8> multiples_low;
    Fields<16, 2, 4> multiples_high;
    Half scale;

    [[nodiscard]] constexpr Group group(int g) const {
        Group result{.unit = scale};
        for (int half = 0, i = 2 * g; half < 2; ++half, ++i) {
            result.multiples[half] = (multiples_low.get(i) | multiples_high.get(i) << 4) + lowest_multiple;
        }
        low_pairs.get_group(g, result.codes);
        third_bits.get_group(g, result.codes, 2);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        for (int half = 0; half < 2; ++half) {
            multiples_low.set(2 * g + half, from.multiples[half] - lowest_multiple);
            multiples_high.set(2 * g + half, (from.multiples[half] - lowest_multiple) >> 4);
        }
        low_pairs.set_group(g, from.codes);
        third_bits.set_group(g, from.codes, 2);
    }
};

struct BlockIq4Xs : BlockOf<DataType::iq4_xs, Coding<4, 128, Scaling::multiple, 256, Levels::curved>> {
    static constexpr int lowest_multiple = -32;

    Half scale;
    Fields<8, 2, 1> multiples_high;
    Fields<8, 4, 1> multiples_low;
    Fields<256, 4, 16> codes;

    [[nodiscard]] constexpr Group group(int g) const {
        const std::int8_t multiple = (multiples_low.get(g) | multiples_high.get(g) << 4) + lowest_multiple;
        Group result{.unit = scale, .multiples = {multiple, multiple}};
        codes.get_group(g, result.codes);
        return result;
    }

    constexpr void set_group(int g, const Group& from) {
        scale = from.unit;
        multiples_low.set(g, from.multiples[0] - lowest_multiple);
        multiples_high.set(g, (from.multiples[0] - lowest_multiple) >> 4);
        codes.set_group(g, from.codes);
    }
};

/// Its codes stand for the weights after a rotation, so no Coding holds it exactly: back ends get the weights
/// rounded to Q8_0's coding, which adds a few thousandths to the type's own squared error.
struct BlockTq4 : BlockOf<DataType::tq4_1s, BlockQ8::Code> {
    using Values = std::array<float, group_values>;

    std::array<Half, 2> scales; // of each half of the rotated values
    Fields<32, 4, 1> codes;

    /// Lloyd and Max's sixteen levels for a normal variable.
    static constexpr float centroid(int code) {
        constexpr std::array upper = {0.128395F, 0.388048F, 0.656759F, 0.942340F,
                                      1.256231F, 1.618046F, 2.069017F, 2.732590F};
        return code < 8 ? -upper[7 - code] : upper[code - 8];
    }

    /// The rotation is these factors, and then `mix`.
    static constexpr float factor(int i) {
        constexpr std::uint32_t negatives = 0x696B'4B4A;
        return ((negatives >> i) & 1U) != 0 ? -0.17677669529663688F : 0.17677669529663688F;
    }

    /// The Walsh-Hadamard transform, not normalised.
    static constexpr void mix(Values& x) {
        for (int distance = 1; distance < group_values; distance *= 2) {
            for (int pair = 0; pair < group_values / 2; ++pair) {
                const int i = pair / distance * 2 * distance + pair % distance;
                const float difference = x[i] - x[i + distance];
                x[i] += x[i + distance];
                x[i + distance] = difference;
            }
        }
    }

    [[nodiscard]] constexpr Values exact_values() const {
        Values x{};
        for (int i = 0; i < group_values; ++i) {
            x[i] = centroid(codes.get(i)) * to_float(scales[i / 16]);
        }
        mix(x);
        for (int i = 0; i < group_values; ++i) {
            x[i] *= factor(i);
        }
        return x;
    }

    [[nodiscard]] constexpr Group group(int /*g*/) const {
        const Values x = exact_values();
        std::uint32_t largest = 0; // compared as integers, a NaN wins and reaches the unit
        for (const float value : x) {
            largest = std::max(largest, std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU);
        }
        Group result{.unit = to_half(std::bit_cast<float>(largest) / 127)};
        const float unit = to_float(result.unit);
        for (int i = 0; i < group_values; ++i) {
            const float level = (unit > 0 ? x[i] / unit : 0) + 128.5F;
            result.codes[i] = level > 1 ? static_cast<int>(std::min(level, 255.0F)) : 1;
        }
        return result;
    }
};

template <class... Blocks>
struct BlockList {
    static_assert(((sizeof(Blocks) == layout_of(Blocks::type).block_bytes) && ...));

    /// Calls `action.template operator()<Block>()` for each in turn, until it returns true.
    template <class Action>
    static constexpr bool any_of(Action action) {
        return (action.template operator()<Blocks>() || ...);
    }
};

using QuantizedBlocks =
    BlockList<BlockQ4, BlockQ8, BlockQ4K, BlockQ5K, BlockQ6K, BlockQ3K, BlockIq4Nl, BlockIq4Xs, BlockMxfp4,
              BlockQ2, BlockQ1, BlockTq1, BlockTq2, BlockPq2, BlockPtq1, BlockTq4>;

/// Calls `action.template operator()<Block>()` with the block of a quantized weight type.
template <class Action>
void with_block(DataType type, Action action) {
    const bool found = QuantizedBlocks::any_of([&]<class Block>() {
        if (Block::type == type) {
            action.template operator()<Block>();
        }
        return Block::type == type;
    });
    if (!found) {
        throw Error(ErrorKind::internal, std::string(name_of(type)) + " is not a quantized weight type");
    }
}

/// The same for any weight type: the block of an unquantized one is a single number.
template <class Action>
void with_block_or_number(DataType type, Action action) {
    if (type == DataType::f32) {
        action.template operator()<float>();
    } else if (type == DataType::f16) {
        action.template operator()<Half>();
    } else if (type == DataType::bf16) {
        action.template operator()<BFloat16>();
    } else {
        with_block(type, action);
    }
}

} // namespace fuselab::engine
