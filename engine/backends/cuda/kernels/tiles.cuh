// The layout of quantized weights on the card: one copy, in the order in which the tensor cores take it both
// as integers and as f16. There is a kind of tile for each Coding.
//
// A matrix is cut into strips of 16 rows, and a strip into tiles of 128 values, padded with zeros. Tiles
// follow each other along a strip, and strips down the matrix, so any run of them is one bulk copy. A tile's
// row has four groups, each in two halves of four quads. Quad q of a half holds its values 2q, 2q + 8, 2q + 1
// and 2q + 9, a byte each. Lane 4r + q serves quad q of every half in rows r and r + 8, and finds all their
// bits side by side.
#pragma once

#include "engine/backends/cuda/kernels/launch.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"
#include "engine/formats/blocks.hpp"

#include <cuda_fp16.h>

#include <cstdint>

namespace fuselab::engine::cuda {

inline constexpr int strip_rows = 16;
inline constexpr int tile_groups = 4;
inline constexpr int tile_values = tile_groups * group_values;

/// The place in its half of byte `byte` of quad `quad`.
__host__ __device__ constexpr int value_in_half(int quad, int byte) {
    return 2 * quad + byte / 2 + 8 * (byte % 2);
}

/// Its inverse: `4 * quad + byte`.
__host__ __device__ constexpr int byte_in_half(int value) {
    return value % 8 * 2 + value / 8;
}

/// Which of a lane's sixteen quads: `side` is 0 for row r and 1 for row r + 8.
struct QuadPlace {
    int side;
    int group;
    int half;
};

inline constexpr int row_pairs = strip_rows / 2;
inline constexpr std::uint32_t each_byte = 0x01010101U;

/// `Bits` bits of each of a lane's codes. Quads that share a word differ in their row or in their pair of
/// groups, whose sums are kept apart anyway: so a mask unpacks them, and their shifts come out of the sums.
template <int Bits>
struct Plane {
    __host__ __device__ static constexpr int word_of(QuadPlace quad) {
        return Bits == 8 ? 4 * quad.group + 2 * quad.half + quad.side
                         : (2 * quad.group + quad.half) % (2 * Bits);
    }

    __host__ __device__ static constexpr int shift_of(QuadPlace quad) {
        return Bits == 8   ? 0
               : Bits == 4 ? 4 * quad.side
                           : quad.group / 2 * 4 + 2 * quad.side + (Bits == 1 ? quad.group % 2 : 0);
    }

    /// The quad's word, with its bits moved to bit `place` of each byte.
    __device__ static std::uint32_t moved(const std::uint32_t* words, QuadPlace quad, int place) {
        const int shift = shift_of(quad) - place;
        return shift >= 0 ? words[word_of(quad)] >> shift : words[word_of(quad)] << -shift;
    }

    __device__ static void set(std::uint32_t* words, QuadPlace quad, std::uint32_t codes) {
        words[word_of(quad)] = (codes & ((1U << Bits) - 1) * each_byte) << shift_of(quad);
    }
};

/// A lane's codes, which give levels of a byte each.
template <class Code>
struct LaneCodes {
    /// Whether a quad's levels are `unmasked(quad) & mask(quad)`.
    static constexpr bool only_masks = Code::high_bits == 0 && !Code::has_table && Code::bits < 8;

    std::uint32_t words[2 * Code::bits]; // the low plane, and then the high one

    /// Levels come times two to this power.
    __host__ __device__ static constexpr int shift_of(QuadPlace quad) {
        return only_masks ? Low::shift_of({quad.side, quad.group / 2 * 2, 0}) : 0;
    }

    __host__ __device__ static constexpr std::uint32_t mask(QuadPlace quad) {
        return (((1U << Code::low_bits) - 1) << place_of(quad)) * each_byte;
    }

    __device__ std::uint32_t unmasked(QuadPlace quad) const {
        return Low::moved(words, quad, place_of(quad));
    }

    __device__ std::uint32_t levels(QuadPlace quad) const {
        if constexpr (Code::has_table) {
            // A quad's four codes are adjacent nibbles. Three bits of each pick from both halves of the
            // table, and the fourth between the two.
            const std::uint32_t codes = words[Low::word_of(quad)];
            std::uint32_t within = codes & 0x77777777U;
            std::uint32_t between = ((codes >> 1) & 0x44444444U) | 0x32103210U;
            asm("" : "+r"(within), "+r"(between)); // else they are masked again for the other side
            return permuted(permuted(table_word<0>, table_word<4>, within >> (16 * quad.side)),
                            permuted(table_word<8>, table_word<12>, within >> (16 * quad.side)),
                            between >> (16 * quad.side));
        } else if constexpr (Code::high_bits > 0) {
            constexpr std::uint32_t high_mask = ((1U << Code::bits) - (1U << Code::low_bits)) * each_byte;
            return (unmasked(quad) & mask(quad)) |
                   (High::moved(words + 2 * Code::low_bits, quad, Code::low_bits) & high_mask);
        } else {
            return unmasked(quad) & mask(quad);
        }
    }

    __device__ static LaneCodes with_only(QuadPlace quad, std::uint32_t codes) {
        LaneCodes lane{};
        if constexpr (Code::has_table) {
            lane.words[Low::word_of(quad)] = __byte_perm(codes | codes >> 4, 0, 0x4420) << (16 * quad.side);
        } else {
            Low::set(lane.words, quad, codes);
        }
        if constexpr (Code::high_bits > 0) {
            High::set(lane.words + 2 * Code::low_bits, quad, codes >> Code::low_bits);
        }
        return lane;
    }

private:
    using Low = Plane<Code::low_bits>;
    using High = Plane<Code::high_bits>;

    template <int First>
    static constexpr std::uint32_t table_word =
        Code::level(First) | Code::level(First + 1) << 8U | Code::level(First + 2) << 16U |
        static_cast<std::uint32_t>(Code::level(First + 3)) << 24U;

    __host__ __device__ static constexpr int place_of(QuadPlace quad) {
        return shift_of(quad) + (Code::levels == Levels::signs ? 1 : 0);
    }

    /// __byte_perm, without the masking of its selector.
    __device__ static std::uint32_t permuted(std::uint32_t a, std::uint32_t b, std::uint32_t selector) {
        std::uint32_t bytes = 0;
        asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(a), "r"(b), "r"(selector));
        return bytes;
    }
};

// The factors of rows r and r + 8, for each Scaling. `bring_forward(pair)` puts those of a pair of groups
// where the first pair's were, for lanes that each have a pair of their own.

__device__ inline half half_in(std::uint32_t word, QuadPlace quad) {
    return quad.side == 0 ? halves_of(word).x : halves_of(word).y;
}

__device__ inline std::uint32_t on_its_side(Half value, QuadPlace quad) {
    return static_cast<std::uint32_t>(value) << (16 * quad.side);
}

__device__ inline std::uint32_t in_its_byte(std::uint8_t value, QuadPlace quad) {
    return static_cast<std::uint32_t>(value) << (8 * quad.group);
}

/// For words that have a byte for each group.
template <int Count>
__device__ void bring_bytes_forward(std::uint32_t* words, int pair) {
    for (int i = 0; i < Count; ++i) {
        words[i] >>= 16 * pair;
    }
}

/// `Count` units along each row.
template <int Count>
struct Units {
    std::uint32_t words[Count];

    __device__ half unit(QuadPlace quad) const {
        return half_in(words[quad.group * Count / tile_groups], quad);
    }

    __device__ void bring_forward(int pair) {
        for (int i = 0; i < Count / 2; ++i) {
            words[i] = pair == 0 ? words[i] : words[Count / 2 + i];
        }
    }

    __device__ void set(QuadPlace quad, const Group& group) {
        words[quad.group * Count / tile_groups] = on_its_side(group.unit, quad);
    }
};

struct Exponents {
    std::uint32_t words[2]; // by side

    __device__ float unit(QuadPlace quad) const {
        const std::uint32_t exponent = __byte_perm(words[quad.side], 0, 0x4440 + quad.group);
        return 0.5F * __uint_as_float(max(exponent << 23, 1U << 22));
    }

    __device__ void bring_forward(int pair) { bring_bytes_forward<2>(words, pair); }

    __device__ void set(QuadPlace quad, const Group& group) {
        words[quad.side] = in_its_byte(group.exponent, quad);
    }
};

/// `Count` multiples for each group.
template <int Count>
struct Multiples {
    std::uint32_t words[2 * Count + 1]; // by half and side, and then the units

    __device__ half unit(QuadPlace quad) const { return half_in(words[2 * Count], quad); }

    __device__ int multiple(QuadPlace quad) const {
        return static_cast<std::int8_t>(words[2 * (quad.half % Count) + quad.side] >> (8 * quad.group));
    }

    __device__ void bring_forward(int pair) { bring_bytes_forward<2 * Count>(words, pair); }

    __device__ void set(QuadPlace quad, const Group& group) {
        for (int half = 0; half < Count; ++half) {
            words[2 * half + quad.side] = in_its_byte(group.multiples[half], quad);
        }
        words[2 * Count] = on_its_side(group.unit, quad);
    }
};

struct Minima {
    /// The units; the minima's units; for each side, each group's multiple below two bits of its minimum's;
    /// and the other four bits of both sides' minima.
    std::uint32_t words[5];

    __device__ half unit(QuadPlace quad) const { return half_in(words[0], quad); }
    __device__ half minimum_unit(QuadPlace quad) const { return half_in(words[1], quad); }

    __device__ int multiple(QuadPlace quad) const {
        return __byte_perm(words[2 + quad.side] & 0x3f3f3f3fU, 0, 0x4440 + quad.group);
    }

    /// A byte for each group.
    __device__ std::uint32_t minimum_multiples(int side) const {
        const std::uint32_t high = side == 0 ? words[4] << 2 : words[4] >> 2;
        return ((words[2 + side] >> 6) & 0x03030303U) | (high & 0x3c3c3c3cU);
    }

    __device__ int minimum_multiple(QuadPlace quad) const {
        return __byte_perm(minimum_multiples(quad.side), 0, 0x4440 + quad.group);
    }

    /// The same plus `bias`, which needs no conversion: the byte is the top of that float's mantissa.
    static constexpr float bias = 128;
    __device__ float biased_minimum_multiple(QuadPlace quad) const {
        return __uint_as_float(
            __byte_perm(minimum_multiples(quad.side), __float_as_uint(bias), 0x7044 + (quad.group << 8)));
    }

    __device__ void bring_forward(int pair) { bring_bytes_forward<3>(words + 2, pair); }

    __device__ void set(QuadPlace quad, const Group& group) {
        words[0] = on_its_side(group.unit, quad);
        words[1] = on_its_side(group.minimum_unit, quad);
        words[2 + quad.side] = in_its_byte(group.multiples[0] | group.minimum_multiple << 6, quad);
        words[4] = in_its_byte(group.minimum_multiple >> 2 << (4 * quad.side), quad);
    }
};

template <class Code>
__host__ __device__ auto factors_for() {
    if constexpr (Code::scaling == Scaling::unit) {
        return Units<ceil_div(tile_groups, Code::unit_groups)>{};
    } else if constexpr (Code::scaling == Scaling::exponent) {
        static_assert(Code::unit_groups == 1);
        return Exponents{};
    } else if constexpr (Code::scaling == Scaling::with_minimum) {
        static_assert(Code::unit_groups >= tile_groups);
        return Minima{};
    } else {
        static_assert(Code::unit_groups >= tile_groups);
        return Multiples<(Code::scaling == Scaling::per_half ? 2 : 1)>{};
    }
}

/// The `words` of a Share for each of `Owners`: everyone's first four, then everyone's next four, and so on.
/// So loads are as wide as can be, and neighbours read adjacent bytes.
template <class Share, int Owners>
class alignas(16) Interleaved {
public:
    __device__ Share load(int owner) const {
        Share share;
#pragma unroll
        for (int first = 0; first < count; first += width_at(first)) {
            const std::uint32_t* from = words_ + first * Owners + owner * width_at(first);
            std::uint32_t* to = share.words + first;
            if (width_at(first) == 4) {
                load_as<__uint128_t>(from, to);
            } else if (width_at(first) == 2) {
                load_as<std::uint64_t>(from, to);
            } else {
                to[0] = *from;
            }
        }
        return share;
    }

    /// Other threads may be adding bits to the same words.
    __device__ void add_bits(int owner, const Share& share) {
#pragma unroll
        for (int first = 0; first < count; first += width_at(first)) {
            for (int i = 0; i < width_at(first); ++i) {
                if (share.words[first + i] != 0) {
                    atomicOr(words_ + first * Owners + owner * width_at(first) + i, share.words[first + i]);
                }
            }
        }
    }

private:
    static constexpr int count = sizeof(Share) / sizeof(std::uint32_t);

    __device__ static constexpr int width_at(int first) {
        return count - first >= 4 ? 4 : count - first >= 2 ? 2 : 1;
    }

    /// As one integer: the compiler may take a uint4 apart, and its words then meet in the same banks.
    template <class Wide>
    __device__ static void load_as(const std::uint32_t* from, std::uint32_t* to) {
        const Wide wide = *reinterpret_cast<const Wide*>(from);
#pragma unroll
        for (unsigned i = 0; i < sizeof wide / sizeof *to; ++i) {
            to[i] = static_cast<std::uint32_t>(wide >> (32 * i));
        }
    }

    std::uint32_t words_[count * Owners];
};

template <class TheCoding>
struct Tile {
    using Code = TheCoding;
    using Codes = LaneCodes<Code>;
    using Factors = decltype(factors_for<Code>());

    /// What one lane needs of a tile, in its registers.
    struct Share {
        using Code = TheCoding;

        Codes codes;
        Factors factors;
    };

    Interleaved<Codes, warp_threads> codes;
    Interleaved<Factors, row_pairs> factors;

    __device__ Share share(int lane = lane_index()) const {
        return {codes.load(lane), factors.load(lane / 4)};
    }
};

/// `is_quantized` for device code, which cannot call it.
__host__ __device__ inline bool is_tiled(DataType type) {
    return type != DataType::f32 && type != DataType::f16 && type != DataType::bf16;
}

inline int tile_bytes(DataType type) {
    int bytes = 0;
    with_block(type, [&]<class Block>() { bytes = sizeof(Tile<typename Block::Code>); });
    return bytes;
}

// The families of tiles that a kernel can be made for, by the bits of their codes. One launch may mix the
// types of one family.

template <int FewestBits, int MostBits>
struct TileFamily {
    static constexpr int fewest_bits = FewestBits;
    static constexpr int most_bits = MostBits;
};

struct LowBit : TileFamily<1, 2> {};
struct HighBit : TileFamily<3, 8> {};
struct AnyTile : TileFamily<1, 8> {};

/// A bit for each type that has this coding.
template <class Code, class... Blocks>
inline constexpr std::uint32_t types_coded_as =
    ((std::is_same_v<Code, typename Blocks::Code> ? 1U << static_cast<int>(Blocks::type) : 0U) | ...);

/// Only the first type with a coding brings in that tile's code.
template <class Family, class Block, std::uint32_t Alike, class Action>
__device__ __forceinline__ bool with_tile_if_alike(DataType type, Action& action) {
    using Code = typename Block::Code;
    constexpr bool is_first = Alike % (1U << static_cast<int>(Block::type)) == 0;
    if constexpr (is_first && Code::bits >= Family::fewest_bits && Code::bits <= Family::most_bits) {
        if (((Alike >> static_cast<int>(type)) & 1U) != 0) {
            action.template operator()<Tile<Code>>();
            return true;
        }
    }
    return false;
}

template <class Family, class Action, class... Blocks>
__device__ __forceinline__ void with_tile_among(BlockList<Blocks...> /*list*/, DataType type,
                                                Action& action) {
    if (!(with_tile_if_alike<Family, Blocks, types_coded_as<typename Blocks::Code, Blocks...>>(type,
                                                                                               action) ||
          ...)) {
        no_kernel_for("type of weight");
    }
}

/// Calls `action.template operator()<Tile>()` with the tile of a quantized weight type of that family.
template <class Family, class Action>
__device__ __forceinline__ void with_tile(DataType type, Action&& action) {
    with_tile_among<Family>(QuantizedBlocks{}, type, action);
}

} // namespace fuselab::engine::cuda
