// The layout of quantized weights on the card: one copy that serves both dp4a and the tensor cores.
//
// A matrix is cut into strips of 16 rows, and a strip into tiles of 128 values, padded with zeros. Tiles
// follow each other along a strip, and strips down the matrix, so any run of them is one bulk copy. A tile's
// row has four groups of 32 unsigned codes, each in two halves of four quads. Quad q of a half holds its
// values 2q, 2q + 8, 2q + 1 and 2q + 9, a byte each: the four that lane q of a tensor-core fragment wants.
//
// A weight is `scale * (code - zero) - minimum`. Every tile type offers:
//   quad(group, row, half, q)   the four codes; those of the upper half times 2^upper_shift
//   scales(group, row)          the group's factors
#pragma once

#include "engine/backends/cuda/kernels/launch.hpp"
#include "engine/formats/data_type.hpp"

#include <cuda_fp16.h>

#include <cstdint>

namespace fuselab::engine::cuda {

inline constexpr int strip_rows = 16;
inline constexpr int group_values = 32;
inline constexpr int tile_groups = 4;
inline constexpr int tile_values = tile_groups * group_values;

/// The place in its half of byte `byte` of quad `quad`.
__host__ __device__ constexpr int value_in_half(int quad, int byte) {
    return 2 * quad + byte / 2 + 8 * (byte % 2);
}

/// scale = unit * multiple[half], and minimum = minimum_unit * minimum_multiple.
struct Scales {
    half unit;
    int multiple[2] = {1, 1};
    half minimum_unit;
    int minimum_multiple = 0;
};

/// What a format does with Scales, so that kernels can leave out the rest.
enum class Scaling { unit_only, with_minimum, per_half };

/// A word for each quad. A thread that wants all four (`Whole`, with `q` a constant) gets them by one load.
struct alignas(16) Words {
    std::uint32_t words[4];

    template <bool Whole>
    __device__ std::uint32_t at(int q) const {
        if constexpr (Whole) {
            const uint4 all = *reinterpret_cast<const uint4*>(words);
            return q == 0 ? all.x : q == 1 ? all.y : q == 2 ? all.z : all.w;
        } else {
            return words[q];
        }
    }
};

/// The low four bits of each code: the lower half's in the low nibbles, the upper half's in the high ones.
struct alignas(16) Nibbles {
    Words groups[tile_groups][strip_rows];

    template <bool Whole>
    __device__ std::uint32_t in_place(int group, int row, int half, int q) const {
        return groups[group][row].at<Whole>(q) & (half == 0 ? 0x0f0f0f0fU : 0xf0f0f0f0U);
    }
    template <bool Whole>
    __device__ std::uint32_t lowered(int group, int row, int half, int q) const {
        return (groups[group][row].at<Whole>(q) >> (4 * half)) & 0x0f0f0f0fU;
    }
};

/// Rows r and r + 8, which one lane serves, lie side by side.
struct alignas(16) GroupUnits {
    half units[tile_groups][strip_rows / 2][2];

    __device__ Scales scales(int group, int row) const { return {.unit = units[group][row % 8][row / 8]}; }
};

/// Six-bit multiples of a super-block's two units.
struct alignas(16) SixBitScales {
    half2 units[strip_rows];
    std::uint8_t low[strip_rows][tile_groups]; // the scale's multiple, and above it two bits of the minimum's
    std::uint16_t high[strip_rows];            // the minimum's other four bits, for each group

    __device__ Scales scales(int group, int row) const {
        const int both = low[row][group];
        const int minimum = (both >> 6) | ((high[row] >> (4 * group)) & 15) << 2;
        const half2 unit = units[row];
        return {unit.x, {both & 63, both & 63}, unit.y, minimum};
    }
};

struct Q4_0 : GroupUnits {
    static constexpr int zero = 8;
    static constexpr int upper_shift = 4;
    static constexpr Scaling scaling = Scaling::unit_only;

    Nibbles nibbles;

    template <bool Whole>
    __device__ std::uint32_t quad(int group, int row, int half, int q) const {
        return nibbles.in_place<Whole>(group, row, half, q);
    }
};

struct Q8_0 : GroupUnits {
    static constexpr int zero = 128;
    static constexpr int upper_shift = 0;
    static constexpr Scaling scaling = Scaling::unit_only;

    Words codes[2][tile_groups][strip_rows];

    template <bool Whole>
    __device__ std::uint32_t quad(int group, int row, int half, int q) const {
        return codes[half][group][row].at<Whole>(q);
    }
};

struct Q4_K : SixBitScales {
    static constexpr int zero = 0;
    static constexpr int upper_shift = 4;
    static constexpr Scaling scaling = Scaling::with_minimum;

    Nibbles nibbles;

    template <bool Whole>
    __device__ std::uint32_t quad(int group, int row, int half, int q) const {
        return nibbles.in_place<Whole>(group, row, half, q);
    }
};

struct Q5_K : SixBitScales {
    static constexpr int zero = 0;
    static constexpr int upper_shift = 0;
    static constexpr Scaling scaling = Scaling::with_minimum;

    Nibbles nibbles;
    std::uint32_t fifth_bits[tile_groups][strip_rows]; // bit 4 * half + q of each byte

    template <bool Whole>
    __device__ std::uint32_t quad(int group, int row, int half, int q) const {
        const std::uint32_t fifth = (fifth_bits[group][row] >> (4 * half + q)) & 0x01010101U;
        return nibbles.lowered<Whole>(group, row, half, q) | fifth << 4;
    }
};

struct Q6_K {
    static constexpr int zero = 32;
    static constexpr int upper_shift = 0;
    static constexpr Scaling scaling = Scaling::per_half;

    Nibbles nibbles;
    alignas(
        16) std::uint32_t top_bits[tile_groups][strip_rows][2]; // by half; bits 2q and 2q + 1 of each byte
    std::int8_t multiples[tile_groups][strip_rows][2];
    half units[strip_rows];

    template <bool Whole>
    __device__ std::uint32_t quad(int group, int row, int half, int q) const {
        const std::uint32_t top = (top_bits[group][row][half] >> (2 * q)) & 0x03030303U;
        return nibbles.lowered<Whole>(group, row, half, q) | top << 4;
    }
    __device__ Scales scales(int group, int row) const {
        return {.unit = units[row], .multiple = {multiples[group][row][0], multiples[group][row][1]}};
    }
};

/// `is_quantized` for device code, which cannot call it.
__host__ __device__ inline bool is_tiled(DataType type) {
    return type != DataType::f32 && type != DataType::f16 && type != DataType::bf16;
}

/// Calls `action.template operator()<Tile>()` with the tile type of a quantized weight type.
#pragma nv_exec_check_disable
template <class Action>
__host__ __device__ __forceinline__ auto with_tile(DataType type, Action&& action) {
    switch (type) {
    case DataType::q4_0:
        return action.template operator()<Q4_0>();
    case DataType::q4_k:
        return action.template operator()<Q4_K>();
    case DataType::q6_k:
        return action.template operator()<Q6_K>();
    case DataType::q5_k:
        return action.template operator()<Q5_K>();
    default:
        return action.template operator()<Q8_0>();
    }
}

__host__ __device__ inline int tile_bytes(DataType type) {
    return with_tile(type, [&]<class Tile>() { return static_cast<int>(sizeof(Tile)); });
}

} // namespace fuselab::engine::cuda
