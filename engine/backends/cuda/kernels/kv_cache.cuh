// The layout of a KV cache: a row for each position. An f16 row is its values in order; a quantized one has
// all of its codes in order, and then an f16 scale for each 32.
#pragma once

#include "engine/backends/cuda/kernels/dequantize.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"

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
//   load(rows, row, index)           the eight values from `index`, as f16
//   store(rows, row, index, value)   called by a whole warp, with 32 adjacent values

struct CacheF16 {
    __device__ static half* at(CacheRows rows, std::size_t row, int index) {
        return reinterpret_cast<half*>(rows.memory + row * rows.row_bytes) + index;
    }
    __device__ static uint4 load(CacheRows rows, int row, int index) {
        return *reinterpret_cast<const uint4*>(at(rows, row, index));
    }
    __device__ static void store(CacheRows rows, int row, int index, float value) {
        if (index < rows.width) {
            *at(rows, row, index) = halves_of(pack_halves(value, 0)).x;
        }
    }
};

template <int Bits>
struct QuantizedCache {
    static constexpr int zero = 1 << (Bits - 1);

    __device__ static std::byte* codes(CacheRows rows, std::size_t row, int index) {
        return rows.memory + row * rows.row_bytes + index * Bits / 8;
    }
    __device__ static half& scale(CacheRows rows, int row, int index) {
        return reinterpret_cast<half*>(codes(rows, row, rows.width))[index / group_values];
    }

    /// From the even values' codes and the odd ones', a byte each.
    __device__ static uint4 decode(std::uint32_t even, std::uint32_t odd, half unit) {
        const auto pair = [&](int i) {
            const std::uint32_t both = __byte_perm(even, odd, i | (4 + i) << 8);
            return bits_of(__hmul2(codes_to_halves<0>(both, false, zero), __half2half2(unit)));
        };
        return {pair(0), pair(1), pair(2), pair(3)};
    }
};

struct CacheQ8_0 : QuantizedCache<8> {
    __device__ static uint4 load(CacheRows rows, int row, int index) {
        const uint2 bytes = *reinterpret_cast<const uint2*>(codes(rows, row, index));
        return decode(__byte_perm(bytes.x, bytes.y, 0x6420), __byte_perm(bytes.x, bytes.y, 0x7531),
                      scale(rows, row, index));
    }
    __device__ static void store(CacheRows rows, int row, int index, float value) {
        const float unit = warp_max(fabsf(value)) / 127.0F;
        const float inverse = unit != 0 ? 1.0F / unit : 0.0F;
        *codes(rows, row, index) = static_cast<std::byte>(static_cast<int>(roundf(value * inverse)) + zero);
        if (lane_index() == 0) {
            scale(rows, row, index) = __float2half(unit);
        }
    }
};

struct CacheQ4_0 : QuantizedCache<4> {
    __device__ static uint4 load(CacheRows rows, int row, int index) {
        const std::uint32_t nibbles = *reinterpret_cast<const std::uint32_t*>(codes(rows, row, index));
        return decode(nibbles & 0x0f0f0f0fU, (nibbles >> 4) & 0x0f0f0f0fU, scale(rows, row, index));
    }
    /// The value of largest magnitude, the first among equals, gets the code 0.
    __device__ static void store(CacheRows rows, int row, int index, float value) {
        const int extreme = __ffs(__ballot_sync(whole_warp, fabsf(value) == warp_max(fabsf(value)))) - 1;
        const float unit = __shfl_sync(whole_warp, value, extreme) / -8.0F;
        const float inverse = unit != 0 ? 1.0F / unit : 0.0F;
        const int code = min(15, static_cast<int>(value * inverse + 8.5F));
        const int next = __shfl_down_sync(whole_warp, code, 1);
        if (lane_index() % 2 == 0) {
            *codes(rows, row, index) = static_cast<std::byte>(code | next << 4);
        }
        if (lane_index() == 0) {
            scale(rows, row, index) = __float2half(unit);
        }
    }
};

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
