// The layout of a KV cache: a row for each position. An f16 row is its values in order; a quantized one has
// all of its codes in order, and then an f16 scale for each 32.
#pragma once

#include "engine/backends/cuda/kernels/dequantize.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/quads.cuh"

namespace fuselab::engine::cuda {

struct CacheRows {
    std::byte* memory;
    int width;
    int row_bytes;

    static int row_bytes_of(const Tensor& cache) {
        return round_up(static_cast<int>(bytes_of(cache.type, cache.width)), 16);
    }

    static CacheRows of(const Site& site, TensorId cache) {
        return {site.addresses[cache], site.width(cache), row_bytes_of(site.graph[cache])};
    }
};

// Each format offers:
//   fetch           eight values as they are stored, a Piece
//   fetch_quarter   one of four lanes' Pieces of a head, by the loads that suit the format
//   piece_in_head   the place in the head of each of those
//   decode          a Piece as f16; one of zeros gives zeros
//   encode          called by a whole warp, in which each eight lanes have a group
//   store           what that returned

struct CacheF16 {
    using Piece = uint4;

    __device__ static half* at(CacheRows rows, std::size_t row, int index) {
        return reinterpret_cast<half*>(rows.memory + row * rows.row_bytes) + index;
    }
    __device__ static Piece fetch(CacheRows rows, int row, int index) {
        return *reinterpret_cast<const uint4*>(at(rows, row, index));
    }
    template <int Pieces>
    __device__ static int piece_in_head(int quarter, int i) {
        return 4 * i + quarter;
    }
    template <int Pieces>
    __device__ static void fetch_quarter(CacheRows rows, int row, int head_start, int quarter,
                                         Piece (&pieces)[Pieces]) {
#pragma unroll
        for (int i = 0; i < Pieces; ++i) {
            pieces[i] = fetch(rows, row, head_start + 8 * piece_in_head<Pieces>(quarter, i));
        }
    }
    __device__ static uint4 decode(const Piece& piece) { return piece; }
    __device__ static uint2 encode(const Quad& quad) {
        return {pack_halves(quad[0], quad[1]), pack_halves(quad[2], quad[3])};
    }
    __device__ static void store(CacheRows rows, int row, int index, uint2 coded) {
        *reinterpret_cast<uint2*>(at(rows, row, index)) = coded;
    }
};

/// `EightCodes` and `FourCodes` are types of those sizes.
template <int Bits, class EightCodes, class FourCodes>
struct QuantizedCache {
    static constexpr int zero = 1 << (Bits - 1);
    static constexpr int group_lanes = group_values / 4;

    struct Piece {
        EightCodes codes;
        std::uint32_t unit; // an f16; a whole register, since packing two would wait for both loads
    };

    struct Coded {
        std::uint32_t codes;
        half unit;
    };

    __device__ static Piece fetch(CacheRows rows, int row, int index) {
        return {*reinterpret_cast<const EightCodes*>(codes(rows, row, index)), scale(rows, row, index)};
    }

    template <int Pieces>
    __device__ static int piece_in_head(int quarter, int i) {
        return Pieces * quarter + i;
    }

    template <int Pieces>
    __device__ static void fetch_quarter(CacheRows rows, int row, int head_start, int quarter,
                                         Piece (&pieces)[Pieces]) {
        constexpr int at_once = Pieces * sizeof(EightCodes) < 16 ? Pieces : 16 / sizeof(EightCodes);
        const int start = head_start + 8 * Pieces * quarter;
        const auto* source = reinterpret_cast<const EightCodes*>(codes(rows, row, start));
        const std::uint16_t* units = &scale(rows, row, start);
#pragma unroll
        for (int first = 0; first < Pieces; first += at_once) {
            const auto loaded = Packet<EightCodes, at_once>::load(source + first);
            const std::uint32_t unit = units[8 * first / group_values];
#pragma unroll
            for (int i = 0; i < at_once; ++i) {
                pieces[first + i] = Piece{loaded.values[i], unit};
            }
        }
    }

    __device__ static void store(CacheRows rows, int row, int index, const Coded& coded) {
        *reinterpret_cast<FourCodes*>(codes(rows, row, index)) = static_cast<FourCodes>(coded.codes);
        if (index % group_values == 0) {
            scale(rows, row, index) = __half_as_ushort(coded.unit);
        }
    }

protected:
    /// From the even values' codes and the odd ones', a byte each.
    __device__ static uint4 interleaved(std::uint32_t even, std::uint32_t odd, std::uint32_t unit) {
        const auto pair = [&](int i) {
            const std::uint32_t both = __byte_perm(even, odd, i | (4 + i) << 8);
            return bits_of(__hmul2(codes_to_halves<0>(both, false, zero), __low2half2(halves_of(unit))));
        };
        return {pair(0), pair(1), pair(2), pair(3)};
    }

    /// `code_of` takes a value in units.
    template <class CodeOf>
    __device__ static Coded coded(const Quad& quad, float unit, CodeOf code_of) {
        const float inverse = unit != 0 ? 1.0F / unit : 0.0F;
        std::uint32_t codes = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            codes |= (code_of(quad[i] * inverse) & (2U * zero - 1)) << (Bits * i);
        }
        return {codes, __float2half(unit)};
    }

private:
    __device__ static std::byte* codes(CacheRows rows, std::size_t row, int index) {
        return rows.memory + row * rows.row_bytes + index * Bits / 8;
    }
    __device__ static std::uint16_t& scale(CacheRows rows, int row, int index) {
        return reinterpret_cast<std::uint16_t*>(codes(rows, row, rows.width))[index / group_values];
    }
};

struct CacheQ8_0 : QuantizedCache<8, uint2, std::uint32_t> {
    __device__ static uint4 decode(const Piece& piece) {
        const uint2 bytes = piece.codes;
        return interleaved(__byte_perm(bytes.x, bytes.y, 0x6420), __byte_perm(bytes.x, bytes.y, 0x7531),
                           piece.unit);
    }
    __device__ static Coded encode(const Quad& quad) {
        const float largest =
            fmaxf(fmaxf(fabsf(quad[0]), fabsf(quad[1])), fmaxf(fabsf(quad[2]), fabsf(quad[3])));
        return coded(quad, warp_max<group_lanes>(largest) / 127.0F,
                     [](float units) { return static_cast<int>(roundf(units)) + zero; });
    }
};

struct CacheQ4_0 : QuantizedCache<4, std::uint32_t, std::uint16_t> {
    __device__ static uint4 decode(const Piece& piece) {
        return interleaved(piece.codes & 0x0f0f0f0fU, (piece.codes >> 4) & 0x0f0f0f0fU, piece.unit);
    }
    /// The value of largest magnitude, the first among equals, gets the code 0.
    __device__ static Coded encode(const Quad& quad) {
        const auto extreme_of = [](float first, float second) {
            return fabsf(second) > fabsf(first) ? second : first;
        };
        float extreme = extreme_of(extreme_of(quad[0], quad[1]), extreme_of(quad[2], quad[3]));
#pragma unroll
        for (int distance = 1; distance < group_lanes; distance *= 2) {
            const float other = __shfl_xor_sync(whole_warp, extreme, distance);
            extreme =
                (lane_index() & distance) == 0 ? extreme_of(extreme, other) : extreme_of(other, extreme);
        }
        return coded(quad, extreme * -0.125F,
                     [](float units) { return min(15, static_cast<int>(units + 8.5F)); });
    }
};

/// Calls `store(index, coded)` for each four of the `width` values of a head. Called by a whole warp.
template <class Cache, class Store>
__device__ void encode_head(const float* head, int width, Store store) {
#pragma unroll
    for (int first = 0; first < max_head_width && first < width; first += warp_values) {
        const int index = first + 4 * lane_index();
        const auto coded = Cache::encode(index < width ? Quad::load(head + index) : Quad{});
        if (index < width) {
            store(index, coded);
        }
    }
}

/// Calls `action.template operator()<Cache>()`.
#pragma nv_exec_check_disable
template <class Action>
__host__ __device__ __forceinline__ auto with_cache(DataType type, Action&& action) {
    switch (type) {
    case DataType::q8_0:
        return action.template operator()<CacheQ8_0>();
    case DataType::q4_0:
        return action.template operator()<CacheQ4_0>();
    case DataType::f16:
        return action.template operator()<CacheF16>();
    default:
        no_kernel_for("type of cache");
    }
}

} // namespace fuselab::engine::cuda
