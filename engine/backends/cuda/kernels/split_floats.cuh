// Products of f32 matrices on the tensor cores. A value is split into a bf16 and the bf16 nearest to the
// rest, and three products of those parts keep 16 bits of it, over the whole range of f32.
#pragma once

#include "engine/backends/cuda/kernels/tensor_cores.cuh"

#include <cuda_bf16.h>

namespace fuselab::engine::cuda {

struct SplitPair {
    std::uint32_t high;
    std::uint32_t low;

    __device__ static SplitPair of(float first, float second) {
        const auto rounded = [](float a, float b) {
            const nv_bfloat162 pair = __floats2bfloat162_rn(a, b);
            return *reinterpret_cast<const std::uint32_t*>(&pair);
        };
        const std::uint32_t high = rounded(first, second);
        return {high,
                rounded(first - __uint_as_float(high << 16), second - __uint_as_float(high & 0xffff0000U))};
    }
};

/// The left operand, 16 x 16.
struct SplitA {
    FragmentA high;
    FragmentA low;

    /// From the sums of two earlier products, side by side.
    __device__ static SplitA of(const float (&left)[4], const float (&right)[4]) {
        const SplitPair pairs[4] = {SplitPair::of(left[0], left[1]), SplitPair::of(left[2], left[3]),
                                    SplitPair::of(right[0], right[1]), SplitPair::of(right[2], right[3])};
        return {{pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high},
                {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low}};
    }
};

/// The right operand, 16 x 8: the high parts in x and y, the low ones in z and w.
using SplitB = uint4;

/// `sums[run] += a x right(run)` for `Count` runs from `First`. The three products of a run depend on each
/// other, so those of the other runs go between them.
template <int First, int Count, int Runs, class Right>
__device__ void multiply_runs(float (&sums)[Runs][4], const SplitA& a, Right right) {
    SplitB b[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
        b[i] = right(First + i);
    }
#pragma unroll
    for (int part = 0; part < 3; ++part) {
#pragma unroll
        for (int i = 0; i < Count; ++i) {
            multiply_add_bf16(sums[First + i], part == 0 ? a.low : a.high, part == 1 ? b[i].z : b[i].x,
                              part == 1 ? b[i].w : b[i].y);
        }
    }
}

/// A row has its high parts and then its low ones, in pieces of eight that are swizzled over the banks.
/// Operands are read from shared memory, by a whole warp; a `step` is 16 values of the dimension that a
/// product sums.
template <int Rows, int Columns>
class SplitMatrix {
public:
    /// The values in an even column and the next.
    __device__ void store(int row, int column, float first, float second) {
        const SplitPair pair = SplitPair::of(first, second);
        words_[row][place(row, column / 8, 0) + column % 8 / 2] = pair.high;
        words_[row][place(row, column / 8, 1) + column % 8 / 2] = pair.low;
    }

    /// Rows from `16 * tile`.
    [[nodiscard]] __device__ SplitA left(int tile, int step) const {
        const int row = 16 * tile + lane_index() % 16;
        const uint4 high = load_matrices(piece(row, 2 * step + lane_index() / 16, 0));
        const uint4 low = load_matrices(piece(row, 2 * step + lane_index() / 16, 1));
        return {{high.x, high.y, high.z, high.w}, {low.x, low.y, low.z, low.w}};
    }

    /// Columns from `8 * run`.
    [[nodiscard]] __device__ SplitB right(int run, int step) const {
        return load_matrices<true>(piece(16 * step + lane_index() % 16, run, lane_index() / 16));
    }

    /// The same of this matrix's transpose.
    [[nodiscard]] __device__ SplitB right_transposed(int run, int step) const {
        return load_matrices(
            piece(8 * run + lane_index() % 8, 2 * step + lane_index() / 8 % 2, lane_index() / 16));
    }

private:
    static_assert(Columns % 32 == 0);

    __device__ static int place(int row, int run, int part) {
        return 4 * ((part * (Columns / 8) + run) ^ (row & 7));
    }
    __device__ const void* piece(int row, int run, int part) const {
        return &words_[row][place(row, run, part)];
    }

    alignas(16) std::uint32_t words_[Rows][Columns];
};

} // namespace fuselab::engine::cuda
