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
        const std::byte* matrix_end;
        int block_bytes;
        int first_block;
        int end_block;
    };

    Starts starts[max_group_matrices];
    int count;

    /// Fetches for the block that has this one's index. Called by one whole warp, with 16 bytes of shared
    /// memory to spare. A step waits for the one before: a burst would delay the activations behind it.
    template <class Condition>
    __device__ void fetch_until(Condition is_time_to_leave, uint4& spare) const {
#if __CUDA_ARCH__ >= 900
        constexpr int step_bytes = 16 << 10;
        const int block = blockIdx.x;
        const Starts& of = starts[min(lane_index(), count - 1)];
        const bool fetches = lane_index() < count && of.first_block <= block && block < of.end_block;
        const std::byte* begin = of.first + std::ptrdiff_t{block - of.first_block} * of.block_bytes;
        const int bytes = fetches ? min(of.matrix_end - begin, std::ptrdiff_t{of.block_bytes}) : 0;
        const int step = __popc(__ballot_sync(whole_warp, fetches)) > 1 ? step_bytes / 2 : step_bytes;
        for (int offset = 0; __any_sync(whole_warp, offset < bytes) && !is_time_to_leave(); offset += step) {
            if (const int size = min(step, bytes - offset); size > 0) {
                asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin + offset), "r"(size)
                             : "memory");
                if (lane_index() == __ffs(__activemask()) - 1) {
                    copy_16_bytes(&spare, begin + offset + size - sizeof spare);
                }
            }
            await_copies();
        }
#endif
    }
};

} // namespace fuselab::engine::cuda
