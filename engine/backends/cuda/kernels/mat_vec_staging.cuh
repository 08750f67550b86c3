// A mat-vec's prologue: its dot warps leave the block's columns in shared memory as q8_1. A thread takes two
// quads at a time, so that a warp reads whole sectors, and asks for its next ones before it works on these.
#pragma once

#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"

namespace fuselab::engine::cuda {

class Staging {
public:
    __device__ Staging(const Products& products, StagedColumns staged, int first_column)
        : products_(products), staged_(staged), first_column_(first_column) {}

    /// Awaits the kernels ahead, as late as it can. Quantizing does not depend on scale, so a norm only
    /// leaves each warp's sum of squares, for the epilogue to divide by.
    __device__ void run(Prologue prologue, int warp, float (&squares)[max_mat_vec_columns][dot_warps]) const {
        switch (prologue) {
        case Prologue::ready:
            return copy();
        case Prologue::quantize:
            return quantize<false>(warp, squares);
        case Prologue::normalise:
            return quantize<true>(warp, squares);
        }
    }

private:
    static constexpr int round_octets = 3;
    static constexpr int sweep_values = 8 * dot_threads;
    static constexpr int round_values = round_octets * sweep_values;

    /// For each sweep, four values and the four that lie eight further on.
    struct Round {
        float values[round_octets][8];
    };

    __device__ int input_row(int column) const {
        return products_.input_row(min(first_column_ + column, products_.columns - 1));
    }

    /// `fill` stands in past the end of the row, and for a null one.
    __device__ Round load(const float* row, int first, float fill) const {
        const int own = threadIdx.x / 2 * half_values + threadIdx.x % 2 * 4;
        Round round;
#pragma unroll
        for (int i = 0; i < round_octets; ++i) {
            const int offset = first + i * sweep_values + own;
#pragma unroll
            for (int j = 0; j < 2; ++j) {
                float4 four = {fill, fill, fill, fill};
                if (row != nullptr && offset < products_.width) {
                    four = *reinterpret_cast<const float4*>(row + offset + 8 * j);
                }
                // In the order of the quads' bytes.
                round.values[i][j] = four.x;
                round.values[i][j + 2] = four.y;
                round.values[i][j + 4] = four.z;
                round.values[i][j + 6] = four.w;
            }
        }
        return round;
    }

    __device__ void copy() const {
        const int halves = products_.width / half_values;
        const int padded_groups = staged_.tiles * tile_groups;
        const QuantizedRows input = QuantizedRows::in(
            const_cast<std::byte*>(products_.input), std::size_t{1} * products_.input_rows * products_.width);
        await_predecessors();
#pragma unroll 1
        for (int column = 0; column < staged_.columns; ++column) {
            const int first = input_row(column) * halves;
#pragma unroll 1
            for (int half = threadIdx.x; half < halves; half += dot_threads) {
                copy_16_bytes(&staged_.half(column, half), input.halves + first + half);
            }
#pragma unroll 1
            for (int group = threadIdx.x; group < padded_groups; group += dot_threads) {
                if (2 * group < halves) {
                    copy_4_bytes(staged_.scales(column) + group, input.scales + first / 2 + group);
                } else {
                    staged_.scales(column)[group] = 0;
                }
            }
        }
        await_copies();
    }

    template <bool Normalises>
    __device__ void quantize(int warp, float (&squares)[max_mat_vec_columns][dot_warps]) const {
        const auto row_of = [&](int column) {
            return reinterpret_cast<const float*>(products_.input) + input_row(column) * products_.width;
        };
        const float* first_row = kept(row_of(0));
        Round weights = Normalises ? load(products_.norm_weight, 0, 1) : Round{};
        await_predecessors();
        Round next = load(first_row, 0, 0);
#pragma unroll 1
        for (int first = 0, column = 0; first < products_.width;) {
            Round round = next;
            const bool wraps = column + 1 == staged_.columns;
            const float sum = Normalises ? weigh(round, weights) : 0;
            next = load(wraps ? first_row : row_of(column + 1), wraps ? first + round_values : first, 0);
            store(round, column, first);
            if constexpr (Normalises) {
                const float total = warp_sum(sum);
                if (lane_index() == 0) {
                    squares[column][warp] = total + (first == 0 ? 0 : squares[column][warp]);
                }
            }
            first += wraps ? round_values : 0;
            column = wraps ? 0 : column + 1;
            if constexpr (Normalises) { // from the first cache, as registers are too few to keep them
                weights = load(products_.norm_weight, first, 1);
            }
        }
    }

    /// Returns the sum of the squares from before.
    __device__ static float weigh(Round& round, const Round& weights) {
        float squares[round_octets] = {};
        float sum = 0;
#pragma unroll
        for (int i = 0; i < round_octets; ++i) {
#pragma unroll
            for (int j = 0; j < 8; ++j) {
                squares[i] = fmaf(round.values[i][j], round.values[i][j], squares[i]);
                round.values[i][j] *= weights.values[i][j];
            }
            sum += squares[i];
        }
        return sum;
    }

    __device__ void store(const Round& round, int column, int first) const {
        const int own_half = first / half_values + threadIdx.x / 2;
        uint2* quads = reinterpret_cast<uint2*>(&staged_.half(column, own_half)) + threadIdx.x % 2;
        float* scale = staged_.scales(column) + own_half / 2;
#pragma unroll
        for (int i = 0; i < round_octets; ++i) {
            const float (&x)[8] = round.values[i];
            const GroupScale group = GroupScale::of<4>(x);
            if (own_half + i * sweep_values / half_values < staged_.tiles * 2 * tile_groups) {
                quads[i * dot_threads] = {group.quad(x[0], x[1], x[2], x[3]),
                                          group.quad(x[4], x[5], x[6], x[7])};
                if (threadIdx.x % 4 == 0) {
                    scale[i * sweep_values / group_values] = group.scale;
                }
            }
        }
    }

    const Products& products_;
    StagedColumns staged_;
    int first_column_;
};

} // namespace fuselab::engine::cuda
