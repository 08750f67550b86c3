// Keeps memory busy between two mat-vecs. Once the first has all its own weights, and for as long as it still
// runs, it brings those that the second begins with into L2.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/ring.cuh"

namespace fuselab::engine::cuda {

/// Brings bytes into L2, for one whole warp, until a ring's consumers are done. A step waits for the one
/// before: a burst would delay the activations behind it. The last is left to arrive while the next
/// block starts. Cards before Hopper fetch nothing.
class Prefetcher {
public:
    /// With 16 bytes of shared memory to spare. Several columns have more activations to be delayed, so their
    /// steps are shorter, and none is left on its way.
    __device__ Prefetcher(const Ring& ring, uint4& spare, bool is_one_column)
        : ring_(ring), spare_(spare), is_one_column_(is_one_column) {}

    /// False once it is time to leave. The address and the size are multiples of 16.
    __device__ bool fetch(const std::byte* next, int bytes) {
#if __CUDA_ARCH__ >= 900
        const int step_bytes = is_one_column_ ? 32 << 10 : 16 << 10;
#pragma unroll 1
        for (; bytes > 0; bytes -= step_bytes, next += step_bytes) {
            if (unawaited_bytes_ == 0 && ring_.is_drained()) {
                if (is_one_column_) {
                    ask_for(next, min(step_bytes, bytes));
                }
                return false;
            }
            const int size = min(step_bytes, bytes);
            unawaited_bytes_ = unawaited_bytes_ + size < step_bytes ? unawaited_bytes_ + size : 0;
            ask_for(next, size);
            if (lane_index() == 0 && unawaited_bytes_ == 0) {
                copy_16_bytes(&spare_, next + size - sizeof spare_);
            }
            await_copies();
        }
        return true;
#else
        return false;
#endif
    }

private:
#if __CUDA_ARCH__ >= 900
    __device__ static void ask_for(const std::byte* first, int bytes) {
        if (lane_index() == 0) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes) : "memory");
        }
    }
#endif

    const Ring& ring_;
    uint4& spare_;
    bool is_one_column_;
    int unawaited_bytes_ = 0;
};

/// Bytes that are dealt out to blocks, each `block_bytes` after the last.
struct Shares {
    const std::byte* first;
    std::size_t bytes;
    int block_bytes;
    int blocks;

    /// `which` picks among such runs that follow each other, as a stack's experts do.
    __device__ bool fetch(Prefetcher& prefetcher, int block, int which = 0) const {
        const std::size_t offset = std::size_t{1} * block * block_bytes;
        return block >= blocks ||
               prefetcher.fetch(first + which * bytes + offset,
                                min(bytes - offset, static_cast<std::size_t>(block_bytes)));
    }
};

/// The next mat-vec's matrices, as they are dealt out to its blocks.
struct Lookahead {
    Shares matrices[max_group_matrices];
    int count;

    /// For the block that has this one's index.
    __device__ void fetch(Prefetcher& prefetcher) const {
        int block = blockIdx.x;
        int matrix = 0;
        for (; matrix + 1 < count && block >= matrices[matrix].blocks; ++matrix) {
            block -= matrices[matrix].blocks;
        }
        matrices[matrix].fetch(prefetcher, block);
    }
};

} // namespace fuselab::engine::cuda
