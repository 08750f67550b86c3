// Quantized weights, rearranged so that each lane of a vector holds another row. A product then needs no
// shuffles and no sums across lanes: it multiplies four codes of every row by the same four activations.
// Each struct is one GGUF block from each of `Lanes` rows.
#pragma once

#include "engine/formats/blocks.hpp"

#include <array>
#include <cstdint>
#include <cstring>

namespace fuselab::engine::cpu {

/// A group of 32 codes is eight quads: four codes, a byte each, in a word.
using Quads = std::array<std::uint32_t, 8>;

inline constexpr std::uint32_t each_byte = 0x01010101U;

/// Bits `shift` to `shift + bits` of each of 32 bytes.
inline Quads bit_fields(const void* bytes, int shift, int bits) {
    Quads quads;
    std::memcpy(quads.data(), bytes, sizeof(quads));
    for (std::uint32_t& quad : quads) {
        quad = (quad >> shift) & (((1U << bits) - 1) * each_byte);
    }
    return quads;
}

inline Quads joined(Quads nibbles, const Quads& high_bits) {
    for (int q = 0; q < 8; ++q) {
        nibbles[q] |= high_bits[q] << 4U;
    }
    return nibbles;
}

/// A group for each lane. Below eight bits, word q % 4 has quad q's low four bits, in its high nibbles from
/// quad 4 on. Word 4 has the fifth bits, at bit q; or word 4 + q / 4 has the top two, at bit 2 * (q % 4).
template <int Bits, int Lanes>
struct Codes {
    std::array<std::array<std::uint32_t, Lanes>, Bits> words;

    void set(int lane, const Quads& quads) {
        std::array<std::uint32_t, Bits> packed{};
        for (int q = 0; q < 8; ++q) {
            if constexpr (Bits == 8) {
                packed[q] = quads[q];
            } else {
                packed[q % 4] |= (quads[q] & (15 * each_byte)) << (q / 4 * 4);
            }
            if constexpr (Bits == 5) {
                packed[4] |= ((quads[q] >> 4U) & each_byte) << q;
            } else if constexpr (Bits == 6) {
                packed[4 + q / 4] |= ((quads[q] >> 4U) & (3 * each_byte)) << (q % 4 * 2);
            }
        }
        for (int w = 0; w < Bits; ++w) {
            words[w][lane] = packed[w];
        }
    }
};

/// Q4_0 and Q8_0. Eight-bit codes are signed, and all others unsigned.
template <class GgufBlock, int Lanes>
struct PlainBlocks {
    using Source = GgufBlock;
    static constexpr int bits = sizeof(Source) == sizeof(BlockQ4) ? 4 : 8;
    static constexpr int zero_code = bits == 4 ? 8 : 0;
    static constexpr int groups = 1;
    static constexpr int scales_per_group = 1;

    std::array<Half, Lanes> scale;
    std::array<Codes<bits, Lanes>, groups> codes;

    void set(int lane, const Source& block) {
        scale[lane] = block.scale;
        for (int w = 0; w < bits; ++w) {
            const auto* first = reinterpret_cast<const std::byte*>(&block) + sizeof(Half);
            std::memcpy(&codes[0].words[w][lane], first + 4L * w, 4);
        }
    }
};

/// Q4_K and Q5_K.
template <class GgufBlock, int Lanes>
struct OffsetBlocks {
    using Source = GgufBlock;
    static constexpr int bits = Source::largest_code == 15 ? 4 : 5;
    static constexpr int zero_code = 0;
    static constexpr int groups = 8;
    static constexpr int scales_per_group = 1;

    std::array<Half, Lanes> scale;
    std::array<Half, Lanes> min_scale;
    std::array<std::array<std::int8_t, Lanes>, groups> group_scales;
    std::array<std::array<std::int8_t, Lanes>, groups> group_mins;
    std::array<Codes<bits, Lanes>, groups> codes;

    void set(int lane, const Source& block) {
        scale[lane] = block.scales.scale;
        min_scale[lane] = block.scales.min_scale;
        for (int g = 0; g < groups; ++g) {
            group_scales[g][lane] = block.scales.group_scale(g);
            group_mins[g][lane] = block.scales.group_min(g);
            Quads quads = bit_fields(&block.nibbles.bytes[g / 2 * 32L], g % 2 * 4, 4);
            if constexpr (bits == 5) {
                quads = joined(quads, bit_fields(block.fifth_bits.data(), g, 1));
            }
            codes[g].set(lane, quads);
        }
    }
};

/// Q6_K.
template <int Lanes>
struct SixBitBlocks {
    using Source = BlockQ6K;
    static constexpr int bits = 6;
    static constexpr int zero_code = 32;
    static constexpr int groups = 8;
    static constexpr int scales_per_group = 2;

    std::array<Half, Lanes> scale;
    std::array<std::array<std::int8_t, Lanes>, 16> group_scales;
    std::array<Codes<bits, Lanes>, groups> codes;

    void set(int lane, const Source& block) {
        scale[lane] = block.scale;
        for (int s = 0; s < 16; ++s) {
            group_scales[s][lane] = block.group_scales[s];
        }
        for (int g = 0; g < groups; ++g) {
            const Quads low = bit_fields(&block.nibbles[g / 4 * 64 + g % 2 * 32], g / 2 % 2 * 4, 4);
            codes[g].set(lane, joined(low, bit_fields(&block.high_pairs[g / 4 * 32L], g % 4 * 2, 2)));
        }
    }
};

} // namespace fuselab::engine::cpu
