// A ring of shared-memory slots that some warps fill from global memory while the others compute. On Hopper
// the bulk copy engine moves the bytes, so a whole ring is in flight at no cost in registers.
#pragma once

#include "engine/backends/cuda/kernels/async_copy.cuh"
#include "engine/backends/cuda/kernels/threads.cuh"

#include <cstddef>

namespace fuselab::engine::cuda {

// Where clusters are not native, as on sm_120, a copy into a cluster's memory becomes a slow call into the
// driver that reserves gigabytes. Every compiler that knows such a card has the block's own form.
#if __CUDA_ARCH__ >= 1000
#define FUSELAB_BULK_SCOPE "cta"
#else
#define FUSELAB_BULK_SCOPE "cluster"
#endif

inline constexpr int max_ring_slots = 24;

struct RingShape {
    int slots = 0;
    int slot_bytes = 0;

    [[nodiscard]] __host__ __device__ int bytes() const { return slots * slot_bytes; }
};

struct RingBarriers {
    std::uint64_t filled[max_ring_slots];
    std::uint64_t emptied[max_ring_slots];
};

/// Whether bytes are worth keeping in L2.
enum class Reuse { none, likely };

/// Every thread holds its own cursor, and every member is called by a whole warp.
class Ring {
public:
    /// Called by the whole block, which it synchronises.
    __device__ Ring(RingBarriers& barriers, std::byte* memory, RingShape shape, int consumer_warps,
                    int producer_warps = 1)
        : barriers_(barriers), memory_(memory), shape_(shape) {
        // The lanes of one warp would take turns at it, so each slot goes to another warp.
#pragma unroll 1
        for (int slot = warp_index(); slot < shape.slots; slot += blockDim.x / warp_threads) {
            if (lane_index() == 0) {
                initialise(barriers.filled[slot], producer_warps * warp_threads);
                initialise(barriers.emptied[slot], consumer_warps * warp_threads);
            }
        }
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
#endif
        __syncthreads();
    }

    // Each producer warp: acquire, copy any number of times, publish.

    __device__ std::byte* acquire() const {
        await(barriers_.emptied[slot_],
              lap_ ^ 1U); // a fresh barrier counts as having finished the lap before
        return memory_ + slot_ * shape_.slot_bytes;
    }

    /// Addresses and size are multiples of 16.
    template <Reuse reuse>
    __device__ void copy(std::byte* shared, const std::byte* global, int bytes) const {
#if __CUDA_ARCH__ >= 900
        if (lane_index() == 0) {
            const std::uint32_t barrier = shared_address(&barriers_.filled[slot_]);
            std::uint64_t policy = 0;
            if constexpr (reuse == Reuse::none) {
                asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
            } else {
                asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
            }
            asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%2], %3;\n"
                         "cp.async.bulk.shared::" FUSELAB_BULK_SCOPE
                         ".global.mbarrier::complete_tx::bytes.L2::cache_hint"
                         " [%0], [%1], %3, [%2], %4;" ::"r"(shared_address(shared)),
                         "l"(global), "r"(barrier), "r"(bytes), "l"(policy)
                         : "memory");
        }
#else
        for (int offset = lane_index() * 16; offset < bytes; offset += warp_threads * 16) {
            copy_16_bytes(shared + offset, global + offset);
        }
        include_lane_copies();
#endif
    }

    /// Makes the slot wait for the `copy_16_bytes` calls that each lane has made so far.
    __device__ void include_lane_copies() const {
        asm volatile(
            "cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(&barriers_.filled[slot_]))
            : "memory");
    }

    __device__ void publish() { pass(barriers_.filled[slot_]); }

    /// Waits until fewer than `slots` of those published are still on their way. At most the ring's length.
    __device__ void await_fewer_in_flight(int slots) const {
        const Place place = published(slots);
        await(barriers_.filled[place.slot], place.lap);
    }

    /// Whether the consumers are done with the first slot. Holds only until they are done with it again.
    __device__ bool is_first_emptied() const {
        return __any_sync(whole_warp, has_finished(barriers_.emptied[0], 0));
    }

    /// Whether the consumers are done with all that was published.
    __device__ bool is_drained() const {
        const Place place = published(1);
        return __any_sync(whole_warp, has_finished(barriers_.emptied[place.slot], place.lap));
    }

    // Each consumer warp: front, then pop, for every slot that is published.

    __device__ const std::byte* front() const {
        await(barriers_.filled[slot_], lap_);
        return front_once_filled();
    }

    /// For asking early, since the answer takes a while even when it is yes.
    __device__ bool is_front_filled() const { return has_finished(barriers_.filled[slot_], lap_); }

    __device__ const std::byte* front_once_filled() const { return memory_ + slot_ * shape_.slot_bytes; }

    __device__ void pop() { pass(barriers_.emptied[slot_]); }

    /// Moves on, and leaves the slot for a copy of this cursor to pop.
    __device__ void skip() {
        if (++slot_ == shape_.slots) {
            slot_ = 0;
            lap_ ^= 1U;
        }
    }

private:
    struct Place {
        int slot;
        std::uint32_t lap;
    };

    __device__ Place published(int turns_ago) const {
        return turns_ago <= slot_ ? Place{slot_ - turns_ago, lap_}
                                  : Place{slot_ - turns_ago + shape_.slots, lap_ ^ 1U};
    }

    __device__ static bool has_finished(std::uint64_t& barrier, std::uint32_t lap) {
        std::uint32_t done = 0;
        asm volatile("{ .reg .pred done;\n"
                     "mbarrier.test_wait.parity.shared.b64 done, [%1], %2;\n"
                     "selp.b32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(shared_address(&barrier)), "r"(lap)
                     : "memory");
        return done != 0;
    }

    __device__ static void initialise(std::uint64_t& barrier, int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals)
                     : "memory");
    }

    __device__ static void await(std::uint64_t& barrier, std::uint32_t lap) {
#if __CUDA_ARCH__ >= 900
        for (std::uint32_t done = 0; done == 0;) { // this form sleeps between its tries
            asm volatile("{ .reg .pred done;\n"
                         "mbarrier.try_wait.parity.shared.b64 done, [%1], %2;\n"
                         "selp.b32 %0, 1, 0, done; }"
                         : "=r"(done)
                         : "r"(shared_address(&barrier)), "r"(lap)
                         : "memory");
        }
#else
        while (!has_finished(barrier, lap)) {
        }
#endif
    }

    /// Every lane arrives for itself, which costs less than having them meet first.
    __device__ void pass(std::uint64_t& barrier) {
        asm volatile(
            "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(&barrier))
            : "memory");
        skip();
    }

    RingBarriers& barriers_;
    std::byte* memory_;
    RingShape shape_;
    int slot_ = 0;
    std::uint32_t lap_ = 0;
};

#undef FUSELAB_BULK_SCOPE

} // namespace fuselab::engine::cuda
