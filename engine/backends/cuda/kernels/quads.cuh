// Four adjacent floats: what a thread of most kernels loads, works on and stores at a time.
#pragma once

#include "engine/backends/cuda/kernels/floats.cuh"
#include "engine/backends/cuda/kernels/threads.cuh"

namespace fuselab::engine::cuda {

using Quad = Packet<float, 4>;

/// The values of a warp whose lanes each have a quad.
inline constexpr int warp_values = 4 * warp_threads;

__device__ inline float dot(const Quad& a, const Quad& b, float sum = 0) {
    return fmaf(a[3], b[3], fmaf(a[2], b[2], fmaf(a[1], b[1], fmaf(a[0], b[0], sum))));
}

__device__ inline Quad scaled(Quad quad, float factor) {
#pragma unroll
    for (float& value : quad.values) {
        value *= factor;
    }
    return quad;
}

} // namespace fuselab::engine::cuda
