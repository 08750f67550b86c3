// Quantized weights, rearranged so that each lane of a vector holds another row. A product then needs no
// shuffles and no sums across lanes: it multiplies four codes of every row by the same four activations.
#pragma once

#include "engine/formats/coding.hpp"

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace fuselab::engine::cpu {

inline constexpr std::uint32_t each_byte = 0x01010101U;

/// A member that only some codings have. `Tag` keeps two absent ones from needing an address each.
template <int Tag>
struct Absent {};
template <bool Present, class Member, int Tag = 0>
using Optional = std::conditional_t<Present, Member, Absent<Tag>>;

/// `Bits` bits of each code of one group, for each lane. A group is eight quads: four codes, a byte each.
template <int Bits, int Lanes>
struct Plane {
    std::array<std::array<std::uint32_t, Lanes>, Bits> words;

    static constexpr int word_of(int quad) { return quad * Bits / 8; }
    static constexpr int shift_of(int quad) { return quad * Bits % 8; }

    /// Takes each code's bits from `place` on.
    void set(int lane, const Group& group, int place) {
        std::array<std::uint32_t, 8> quads;
        std::memcpy(quads.data(), group.codes.data(), sizeof(quads));
        std::array<std::uint32_t, Bits> packed{};
        for (int q = 0; q < 8; ++q) {
            packed[word_of(q)] |= ((quads[q] >> place) & (((1U << Bits) - 1) * each_byte)) << shift_of(q);
        }
        for (int w = 0; w < Bits; ++w) {
            words[w][lane] = packed[w];
        }
    }
};

/// From each of `Lanes` rows, the groups that share a unit.
template <class Code, int Lanes>
struct PanelBlocks {
    static constexpr int groups = Code::unit_groups;
    static constexpr int scales_per_group = Code::scaling == Scaling::per_half ? 2 : 1;

    using Multiples = std::array<std::array<std::int8_t, Lanes>, std::size_t{groups} * scales_per_group>;

    struct Minima {
        std::array<Half, Lanes> units;
        Multiples multiples;
    };

    struct Codes {
        Plane<Code::low_bits, Lanes> low;
        [[no_unique_address]] Optional<Code::high_bits != 0, Plane<Code::high_bits, Lanes>> high;
    };

    std::array<std::conditional_t<Code::scaling == Scaling::exponent, std::int8_t, Half>, Lanes> units;
    [[no_unique_address]] Optional<Code::has_multiples, Multiples, 1> multiples;
    [[no_unique_address]] Optional<Code::scaling == Scaling::with_minimum, Minima, 2> minima;
    std::array<Codes, groups> codes;

    void set(int lane, int g, const Group& group) {
        if constexpr (Code::scaling == Scaling::exponent) {
            units[lane] = static_cast<std::int8_t>(group.exponent);
        } else {
            units[lane] = group.unit;
        }
        if constexpr (Code::has_multiples) {
            for (int part = 0; part < scales_per_group; ++part) {
                multiples[g * scales_per_group + part][lane] = group.multiples[part];
            }
        }
        if constexpr (Code::scaling == Scaling::with_minimum) {
            minima.units[lane] = group.minimum_unit;
            minima.multiples[g][lane] = static_cast<std::int8_t>(group.minimum_multiple);
        }
        codes[g].low.set(lane, group, 0);
        if constexpr (Code::high_bits != 0) {
            codes[g].high.set(lane, group, Code::low_bits);
        }
    }
};

} // namespace fuselab::engine::cpu
