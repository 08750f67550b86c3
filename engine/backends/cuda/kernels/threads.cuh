// How threads cooperate: across a warp, across a block, and from one kernel to the next.
#pragma once

#include "engine/backends/cuda/kernels/async_copy.cuh"
#include "engine/backends/cuda/kernels/turn_log.hpp"

#include <cuda_fp16.h>

#include <concepts>
#include <cstdint>

namespace fuselab::engine::cuda {

inline constexpr int warp_threads = 32;
inline constexpr unsigned whole_warp = 0xffffffffU;

__device__ inline int lane_index() {
    return static_cast<int>(threadIdx.x % warp_threads);
}

/// Tells the compiler that a value is the same in every lane, and makes it keep that.
__device__ inline int uniform(int value) {
    return __shfl_sync(whole_warp, value, 0);
}

__device__ inline int warp_index() {
    return uniform(static_cast<int>(threadIdx.x / warp_threads));
}

/// Makes the compiler work a value out here and keep it. Left alone, it works cheap values out again wherever
/// they are used, and a few warps with nothing else to do wait for that. Called by a whole warp.
template <std::integral Integer>
__device__ Integer kept(Integer value) {
    return __shfl_sync(whole_warp, value, lane_index());
}

/// The result is still known to point into global memory.
template <class Value>
__device__ Value* kept(Value* pointer) {
    return static_cast<Value*>(__cvta_global_to_generic(kept(__cvta_generic_to_global(pointer))));
}

/// The result is still known to point into shared memory.
template <class Value>
__device__ Value* kept_shared(Value* pointer) {
    return static_cast<Value*>(__cvta_shared_to_generic(kept(shared_address(pointer))));
}

/// Over each aligned run of `Lanes` lanes.
template <int Lanes = warp_threads>
__device__ float warp_sum(float value) {
#pragma unroll
    for (int distance = Lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(whole_warp, value, distance);
    }
    return value;
}

template <int Lanes = warp_threads>
__device__ float warp_max(float value) {
#pragma unroll
    for (int distance = Lanes / 2; distance > 0; distance /= 2) {
        value = fmaxf(value, __shfl_xor_sync(whole_warp, value, distance));
    }
    return value;
}

/// `partials` is shared memory with a float for each warp, not to be used again before the next barrier.
__device__ inline float block_sum(float value, float* partials) {
    value = warp_sum(value);
    if (lane_index() == 0) {
        partials[threadIdx.x / warp_threads] = value;
    }
    __syncthreads();
    return warp_sum(lane_index() < static_cast<int>(blockDim.x) / warp_threads ? partials[lane_index()]
                                                                               : 0.0F);
}

/// A barrier for the first warps of a block, while the others go their own way.
template <int Warps>
__device__ void synchronise_first_warps() {
    asm volatile("bar.sync 1, %0;" ::"n"(Warps * warp_threads) : "memory");
}

/// Publishes what the block wrote before its last barrier, and returns how many of the `blocks` that share
/// the counter came earlier. The last one sees what all the others did, and leaves the counter at zero.
__device__ inline unsigned count_arrival(int& counter, unsigned blocks) {
    unsigned earlier = 0;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(&counter), "r"(blocks - 1)
                 : "memory");
    return earlier;
}

/// Whether this block is that last one. Called by the whole block.
__device__ inline bool arrives_last(int& counter, unsigned blocks) {
    __syncthreads();
    return __syncthreads_or(threadIdx.x == 0 && count_arrival(counter, blocks) == blocks - 1) != 0;
}

// Programmatic dependent launch. A kernel may start while earlier ones still run. Until `await_predecessors`
// it may read only what no running kernel can be writing, and write nothing. Every kernel awaits, so that
// the end of one implies the end of all before it.

__device__ inline void admit_successor() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

static __constant__ TurnLog* turn_log;
[[maybe_unused]] static const bool turn_log_is_listed = add_turn_log_symbol(&turn_log);

/// The grid's first thread calls this exactly once, and keeps the TurnLog if there is one.
static __device__ __forceinline__ void await_predecessors() {
    const auto await = [] {
#if __CUDA_ARCH__ >= 900
        asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    };
    if ((threadIdx.x | blockIdx.x | blockIdx.y | blockIdx.z) == 0 && turn_log != nullptr) {
        TurnLog* entry = turn_log + 1 + atomicAdd(turn_log, 1);
        await();
        TurnLog nanoseconds = 0;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds)::"memory");
        *entry = nanoseconds;
    }
    await();
}

/// The opening of a kernel that has nothing to fetch early.
static __device__ __forceinline__ void take_turn() {
    admit_successor();
    await_predecessors();
}

__device__ inline void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline std::uint32_t bits_of(half2 pair) {
    return *reinterpret_cast<const std::uint32_t*>(&pair);
}

__device__ inline half2 halves_of(std::uint32_t bits) {
    return *reinterpret_cast<const half2*>(&bits);
}

/// Rounds to f16, saturating where it would overflow; NaN stays NaN.
__device__ inline std::uint32_t pack_halves(float low, float high) {
    std::uint32_t bits = 0;
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

} // namespace fuselab::engine::cuda
