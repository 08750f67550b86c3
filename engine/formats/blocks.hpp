// Quantized weights as GGUF stores them. `code(i)` and `set_code(i, q)` hide where a value's bits are;
// setting expects those bits to be zero.
#pragma once

#include "engine/formats/data_type.hpp"
#include "engine/formats/half.hpp"

#include <array>
#include <cstdint>

namespace fuselab::engine {

/// Value i is `scale * (code(i) - 8)`.
struct BlockQ4 {
    static constexpr int values = 32;

    Half scale;
    std::array<std::uint8_t, 16> nibbles; // values 0-15 in the low halves, 16-31 in the high ones

    [[nodiscard]] constexpr int code(int i) const { return (nibbles[i % 16] >> (i / 16 * 4)) & 15; }
    void set_code(int i, int q) { nibbles[i % 16] |= q << (i / 16 * 4); }
};

/// Value i is `scale * codes[i]`.
struct BlockQ8 {
    static constexpr int values = 32;

    Half scale;
    std::array<std::int8_t, 32> codes;
};

/// What Q4_K and Q5_K share. Value i, in group g = i / 32, is
/// `scale * group_scale(g) * code(i) - min_scale * group_min(g)`.
struct GroupScales {
    Half scale;
    Half min_scale;
    /// Six bits each. Bytes 0-3 hold the first four scales and bytes 4-7 the first four minima, below the top
    /// two bits of the last four; bytes 8-11 hold the rest of those, a scale's in the low half.
    std::array<std::uint8_t, 12> packed;

    [[nodiscard]] constexpr int group_scale(int g) const {
        return g < 4 ? packed[g] & 63 : (packed[g + 4] & 15) | (packed[g - 4] >> 6 << 4);
    }

    [[nodiscard]] constexpr int group_min(int g) const {
        return g < 4 ? packed[g + 4] & 63 : (packed[g + 4] >> 4) | (packed[g] >> 6 << 4);
    }

    void set_group(int g, int new_scale, int new_min) {
        if (g < 4) {
            packed[g] |= new_scale;
            packed[g + 4] |= new_min;
        } else {
            packed[g + 4] = (new_scale & 15) | (new_min & 15) << 4;
            packed[g - 4] |= new_scale >> 4 << 6;
            packed[g] |= new_min >> 4 << 6;
        }
    }
};

/// The low four bits of 256 codes. Each run of 32 bytes holds an even group in its low halves and the next
/// group in its high ones.
struct GroupNibbles {
    std::array<std::uint8_t, 128> bytes;

    [[nodiscard]] constexpr int get(int i) const {
        return (bytes[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4)) & 15;
    }
    void set(int i, int q) { bytes[i / 64 * 32 + i % 32] |= (q & 15) << (i / 32 % 2 * 4); }
};

struct BlockQ4K {
    static constexpr int values = 256;
    static constexpr int largest_code = 15;

    GroupScales scales;
    GroupNibbles nibbles;

    [[nodiscard]] constexpr int code(int i) const { return nibbles.get(i); }
    void set_code(int i, int q) { nibbles.set(i, q); }
};

struct BlockQ5K {
    static constexpr int values = 256;
    static constexpr int largest_code = 31;

    GroupScales scales;
    std::array<std::uint8_t, 32> fifth_bits; // bit g of each byte belongs to group g
    GroupNibbles nibbles;

    [[nodiscard]] constexpr int code(int i) const {
        return nibbles.get(i) | ((fifth_bits[i % 32] >> (i / 32)) & 1) << 4;
    }

    void set_code(int i, int q) {
        nibbles.set(i, q);
        fifth_bits[i % 32] |= q >> 4 << (i / 32);
    }
};

/// Value i is `scale * group_scales[i / 16] * (code(i) - 32)`. Each half of the block has 64 bytes of
/// `nibbles` and 32 of `high_pairs`.
struct BlockQ6K {
    static constexpr int values = 256;

    std::array<std::uint8_t, 128> nibbles;
    std::array<std::uint8_t, 64> high_pairs;
    std::array<std::int8_t, 16> group_scales;
    Half scale;

    [[nodiscard]] constexpr int code(int i) const {
        const int low = (nibbles[i / 128 * 64 + i % 64] >> (i / 64 % 2 * 4)) & 15;
        const int high = (high_pairs[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2)) & 3;
        return low | high << 4;
    }

    void set_code(int i, int q) {
        nibbles[i / 128 * 64 + i % 64] |= (q & 15) << (i / 64 % 2 * 4);
        high_pairs[i / 128 * 32 + i % 32] |= q >> 4 << (i / 32 % 4 * 2);
    }
};

static_assert(sizeof(BlockQ4) == layout_of(DataType::q4_0).block_bytes);
static_assert(sizeof(BlockQ8) == layout_of(DataType::q8_0).block_bytes);
static_assert(sizeof(BlockQ4K) == layout_of(DataType::q4_k).block_bytes);
static_assert(sizeof(BlockQ5K) == layout_of(DataType::q5_k).block_bytes);
static_assert(sizeof(BlockQ6K) == layout_of(DataType::q6_k).block_bytes);

} // namespace fuselab::engine
