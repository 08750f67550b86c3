// The Hadamard transform within a warp. Every form takes its stages from the nearest pairs to the farthest
// and scales last, so all agree bit for bit.
#pragma once

#include "engine/backends/cuda/kernels/quads.cuh"

namespace fuselab::engine::cuda {

__device__ inline void butterfly(float& lower, float& upper) {
    const float sum = lower + upper;
    upper = lower - upper;
    lower = sum;
}

/// The same with the value of the lane that is `distance` away.
__device__ inline void butterfly_across(float& value, int distance) {
    const float other = __shfl_xor_sync(whole_warp, value, distance);
    value = (lane_index() & distance) == 0 ? value + other : other - value;
}

__device__ inline float mixing_scale(int span) {
    // The span is a power of two, so its inverse root is one too, or that times the root of a half.
    const int exponent = __ffs(span) - 1;
    return __int_as_float(__float_as_int(exponent % 2 == 0 ? 1.0F : 0.70710678F) - (exponent / 2 << 23));
}

/// Those stages of a transform of at least four values that lie within the warp, with no scale.
__device__ inline void mix_in_warp(Quad& quad, int span) {
    butterfly(quad.values[0], quad.values[1]);
    butterfly(quad.values[2], quad.values[3]);
    butterfly(quad.values[0], quad.values[2]);
    butterfly(quad.values[1], quad.values[3]);
#pragma unroll
    for (int distance = 1; distance < warp_threads; distance *= 2) {
        if (4 * distance < span) {
#pragma unroll
            for (float& value : quad.values) {
                butterfly_across(value, distance);
            }
        }
    }
}

/// Transforms each `span` values of a head of up to 256; a span of 1 copies it. Called by a whole warp, which
/// may have just written the source and may read the result at once. Safe in place.
__device__ inline void mix_head(const float* source, float* result, int width, int span) {
    __syncwarp();
    const int index = 4 * lane_index();
    const bool wide = width > warp_values;
    Quad lower = index < width ? Quad::load(source + index) : Quad{};
    Quad upper = wide ? Quad::load(source + warp_values + index) : Quad{};
    if (span > 1) {
        mix_in_warp(lower, span);
        if (wide) {
            mix_in_warp(upper, span);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if (span > warp_values) {
                butterfly(lower.values[i], upper.values[i]);
            }
        }
        lower = scaled(lower, mixing_scale(span));
        upper = scaled(upper, mixing_scale(span));
    }
    if (index < width) {
        lower.store(result + index);
    }
    if (wide) {
        upper.store(result + warp_values + index);
    }
    __syncwarp();
}

} // namespace fuselab::engine::cuda
