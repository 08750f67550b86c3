// The two forms in which matrix products read activations.
#pragma once

#include "engine/backends/cuda/kernels/threads.cuh"
#include "engine/backends/cuda/kernels/tiles.cuh"

namespace fuselab::engine::cuda {

// q8_1: every row's codes, in the quads of tiles.cuh, and then a scale for each group of every row.

struct QuantizedRows {
    uint4* halves;
    float* scales;

    __host__ __device__ static QuantizedRows in(std::byte* memory, std::size_t values) {
        return {reinterpret_cast<uint4*>(memory), reinterpret_cast<float*>(memory + values)};
    }
};

inline constexpr int half_values = group_values / 2;

/// The half of a group that one thread quantizes.
struct HalfGroup {
    float values[half_values] = {};

    __device__ static HalfGroup load(const float* source) {
        HalfGroup half;
#pragma unroll
        for (int i = 0; i < half_values; i += 4) {
            const float4 four = *reinterpret_cast<const float4*>(source + i);
            half.values[i] = four.x;
            half.values[i + 1] = four.y;
            half.values[i + 2] = four.z;
            half.values[i + 3] = four.w;
        }
        return half;
    }
};

struct QuantizedHalf {
    uint4 quads;
    float scale;

    __device__ void store(QuantizedRows rows, int half_index) const {
        rows.halves[half_index] = quads;
        if (half_index % 2 == 0) {
            rows.scales[half_index / 2] = scale;
        }
    }
};

/// Rounds the values of one group to a byte each.
struct GroupScale {
    float scale;
    float inverse;

    /// Called by a whole warp, in which each `Lanes` adjacent lanes hold a group.
    template <int Lanes>
    __device__ static GroupScale of(const float (&values)[group_values / Lanes]) {
        // The maximum passes NaN on, so that a bad activation spoils the result instead of vanishing.
        const auto larger = [](float a, float b) {
            asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
            return a;
        };
        float largest = 0;
#pragma unroll
        for (const float value : values) {
            largest = larger(largest, fabsf(value));
        }
#pragma unroll
        for (int distance = 1; distance < Lanes; distance *= 2) {
            largest = larger(largest, __shfl_xor_sync(whole_warp, largest, distance));
        }
        float reciprocal = 0;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(largest));
        return {largest * (1.0F / 127.0F), largest > 1e-30F ? 127.0F * reciprocal : 0.0F};
    }

    /// In the low byte, where adding 1.5 * 2^23 leaves the nearest integer.
    __device__ std::uint32_t code(float value) const {
        return __float_as_uint(fmaf(value, inverse, 12582912.0F));
    }

    __device__ std::uint32_t quad(float a, float b, float c, float d) const {
        return __byte_perm(__byte_perm(code(a), code(b), 0x40), __byte_perm(code(c), code(d), 0x40), 0x5410);
    }
};

/// Called by a whole warp, whose even and odd lanes hold the lower and upper halves of a group.
__device__ inline QuantizedHalf quantize(const HalfGroup& half) {
    const GroupScale group = GroupScale::of<2>(half.values);
    const auto quad = [&](int q) {
        const auto value = [&](int byte) { return half.values[value_in_half(q, byte)]; };
        return group.quad(value(0), value(1), value(2), value(3));
    };
    return {{quad(0), quad(1), quad(2), quad(3)}, group.scale};
}

// f16: panels of 64 values, each with a 128-byte line for every row, so that a run of rows is one bulk copy.
// A line's 16-byte pieces are swizzled as the tensor cores want them in shared memory.

inline constexpr int panel_values = 64;
inline constexpr int line_bytes = 128;
inline constexpr int line_pieces = line_bytes / 16;

/// From the start of a panel to piece `piece` of row `row`.
__device__ inline int swizzled_offset(int row, int piece) {
    return row * line_bytes + (piece ^ (row % 8)) * 16;
}

} // namespace fuselab::engine::cuda
