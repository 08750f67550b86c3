// Keeps memory busy between two mat-vecs that cannot share a multiprocessor. Once the first has all its own
// weights, and for as long as it still runs, it brings those that the second begins with into L2.
#pragma once

#include "engine/backends/cuda/kernels/async_copy.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"

namespace fuselab::engine::cuda {

struct Lookahead {
    /// The blocks of the next mat-vec that begin in one of its matrices, each `block_bytes` after the last.
    struct Starts {
        const std::byte* first;
        std::size_t matrix_bytes;
        int block_bytes;
        int blocks;
    };

    Starts starts[max_group_matrices];
    int count;

    /// Fetches for the block that has this one's index. Called by one whole warp, with 16 bytes of shared
    /// memory to spare. A step waits for the one before: a burst would delay the activations behind it.
    template <class Condition>
    __device__ void fetch_until(Condition is_time_to_leave, uint4& spare) const {
#if __CUDA_ARCH__ >= 900
        constexpr int step_bytes = 16 << 10;
        int block = blockIdx.x;
        int matrix = 0;
        while (block >= starts[matrix].blocks) {
            block -= starts[matrix].blocks;
            if (++matrix == count) {
                return;
            }
        }
        const Starts& of = starts[matrix];
        const std::size_t offset = std::size_t{1} * block * of.block_bytes;
        const std::byte* next = of.first + offset;
        int left = min(of.matrix_bytes - offset, static_cast<std::size_t>(of.block_bytes));
        for (; left > 0 && !is_time_to_leave(); left -= step_bytes, next += step_bytes) {
            if (const int size = min(step_bytes, left); lane_index() == 0) {
                asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(next), "r"(size) : "memory");
                copy_16_bytes(&spare, next + size - sizeof spare);
            }
            await_copies();
        }
#endif
    }
};

} // namespace fuselab::engine::cuda
