// The tensor-core instructions, on f16 with f32 sums. In every fragment lane 4r + q holds rows r and r + 8,
// and of each run of eight columns the two from 2q.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"
#include "engine/backends/cuda/kernels/async_copy.cuh"

namespace fuselab::engine::cuda {

/// 16 x 16: row r, row r + 8, and the same again for columns 8 to 15.
using FragmentA = std::uint32_t[4];

/// sums (16 x 8) += a (16 x 16) x b (16 x 8).
__device__ inline void multiply_add(float (&sums)[4], const FragmentA& a, std::uint32_t b0,
                                    std::uint32_t b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline void multiply_add_bf16(float (&sums)[4], const FragmentA& a, std::uint32_t b0,
                                         std::uint32_t b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// Two 8 x 8 matrices from shared memory; lanes 8m to 8m + 7 give the rows of matrix m.
__device__ inline uint2 load_two_matrices(const void* row) {
    uint2 result;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(result.x), "=r"(result.y)
                 : "r"(shared_address(row))
                 : "memory");
    return result;
}

/// The same for four.
template <bool Transposed = false>
__device__ uint4 load_matrices(const void* row) {
    uint4 result;
    if constexpr (Transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(result.x), "=r"(result.y), "=r"(result.z), "=r"(result.w)
                     : "r"(shared_address(row))
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(result.x), "=r"(result.y), "=r"(result.z), "=r"(result.w)
                     : "r"(shared_address(row))
                     : "memory");
    }
    return result;
}

inline constexpr int panel_steps = panel_values / 16;

/// Keeps the compiler from moving reads or writes of the sums across this point, into a panel's time.
template <int Runs>
__device__ void settle(float (&sums)[Runs][4]) {
#pragma unroll
    for (float (&run)[4] : sums) {
        asm volatile("" : "+f"(run[0]), "+f"(run[1]), "+f"(run[2]), "+f"(run[3]));
    }
}

/// A panel of activations in shared memory.
struct Panel {
    const std::byte* bytes;
    std::uint32_t piece; // its address in units of 16 bytes

    /// Called by a whole warp. The shuffle tells the compiler that all lanes agree, which saves a move for
    /// each use.
    __device__ static Panel at(const std::byte* bytes) {
        return {bytes, __shfl_sync(whole_warp, (shared_address(bytes) & 0x3ffffU) >> 4, 0)};
    }

    __device__ Panel operator+(int offset) const { return {bytes + offset, piece + offset / 16}; }
};

// start_panel: sums (16 rows x Columns) += weights (16 x 64) x a panel of activations in shared memory,
// aligned to 1024 bytes. Four adjacent warps call it together. Its operands are in use until `await_panels`
// returns.

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#define FUSELAB_SUMS_8(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define FUSELAB_SUMS_32(i)                                                                                   \
    FUSELAB_SUMS_8(i), FUSELAB_SUMS_8(i + 1), FUSELAB_SUMS_8(i + 2), FUSELAB_SUMS_8(i + 3)

__device__ inline void start_step(float (&sums)[4][4], const FragmentA& a, std::uint64_t b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, "
                 "{%16, %17, %18, %19}, %20, 1, 1, 1, 0;"
                 : FUSELAB_SUMS_32(0)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

__device__ inline void start_step(float (&sums)[8][4], const FragmentA& a, std::uint64_t b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
                 "{%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
                 : FUSELAB_SUMS_32(0), FUSELAB_SUMS_32(4)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

__device__ inline void start_step(float (&sums)[16][4], const FragmentA& a, std::uint64_t b) {
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
                 "{%64, %65, %66, %67}, %68, 1, 1, 1, 0;"
                 : FUSELAB_SUMS_32(0), FUSELAB_SUMS_32(4), FUSELAB_SUMS_32(8), FUSELAB_SUMS_32(12)
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

#undef FUSELAB_SUMS_32
#undef FUSELAB_SUMS_8

template <int Runs>
__device__ void start_panel(float (&sums)[Runs][4], FragmentA (&weights)[panel_steps], Panel panel) {
    // A matrix descriptor counts in 16 bytes: the address, the distance between runs of eight lines, the
    // swizzle.
    constexpr std::uint64_t layout = std::uint64_t{1} << 62 | std::uint64_t{8 * line_pieces} << 32 | 1U << 16;
    for (FragmentA& fragment : weights) { // keeps the compiler from finishing them after the fence
        asm volatile("" : "+r"(fragment[0]), "+r"(fragment[1]), "+r"(fragment[2]), "+r"(fragment[3]));
    }
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < panel_steps; ++step) {
        start_step(sums, weights[step], layout | (panel.piece + 2 * step));
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Runs>
__device__ void await_panels(float (&sums)[Runs][4]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    settle(sums);
}

/// These tensor cores read shared memory as the bulk copy engine does, and not as lanes do.
__device__ inline void show_lane_copies_to_tensor_cores() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Waits for all but the last panel that was started.
__device__ inline void await_earlier_panels() {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

#else

template <int Runs>
__device__ void start_panel(float (&sums)[Runs][4], FragmentA (&weights)[panel_steps], Panel panel) {
#pragma unroll
    for (int step = 0; step < panel_steps; step += 2) {
#pragma unroll
        for (int run = 0; run < Runs; ++run) {
            const uint4 b = load_matrices(
                panel.bytes + swizzled_offset(8 * run + lane_index() % 8, 2 * step + lane_index() / 8));
            multiply_add(sums[run], weights[step], b.x, b.y);
            multiply_add(sums[run], weights[step + 1], b.z, b.w);
        }
    }
}

template <int Runs>
__device__ void await_panels(float (& /*sums*/)[Runs][4]) {}

__device__ inline void show_lane_copies_to_tensor_cores() {}

__device__ inline void await_earlier_panels() {}

#endif

} // namespace fuselab::engine::cuda
