// A mat-vec's prologue: its dot warps leave the block's columns in shared memory as q8_1, padded with zeros
// to whole tiles. A thread takes half a group at a time.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"
#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"

namespace fuselab::engine::cuda {

template <int Columns, class Prologue>
class Staging {
public:
    /// Reads no activation, so it may run before the kernels ahead have ended.
    __device__ Staging(const Products& products, QuantizedRows staged, int tiles, int first_column)
        : products_(products),
          staged_(staged),
          padded_halves_(tiles * tile_values / half_values),
          first_column_(first_column),
          first_row_(kept(input_row(0))),
          first_weights_(norm_weights_at(threadIdx.x * half_values)) {}

    /// Quantizing does not depend on scale, so a norm only leaves each warp's sum of squares, for the
    /// epilogue to divide by.
    __device__ void run(int warp, float (&squares)[max_mat_vec_columns][dot_warps]) const {
#pragma unroll 1
        for (int column = 0; column < Columns; ++column) {
            const int row = column == 0 ? first_row_ : input_row(column);
            if constexpr (std::is_same_v<Prologue, Ready>) {
                copy_column(column, row);
            } else {
                quantize_column(column, row, warp, squares[column][warp]);
            }
        }
    }

private:
    static constexpr bool normalises = std::is_same_v<Prologue, Normalise>;

    __device__ int input_row(int column) const {
        return products_.input_row(min(first_column_ + column, products_.columns - 1));
    }

    __device__ HalfGroup norm_weights_at(int offset) const {
        if (normalises && products_.norm_weight != nullptr && offset < products_.width) {
            return HalfGroup::load(products_.norm_weight + offset);
        }
        HalfGroup ones;
#pragma unroll
        for (float& value : ones.values) {
            value = 1;
        }
        return ones;
    }

    __device__ void copy_column(int column, int row) const {
        const int halves = products_.width / half_values;
        const QuantizedRows input = QuantizedRows::in(
            const_cast<std::byte*>(products_.input), std::size_t{1} * products_.input_rows * products_.width);
#pragma unroll 4
        for (int half = threadIdx.x; half < padded_halves_; half += dot_threads) {
            const int source = row * halves + min(half, halves - 1);
            const QuantizedHalf loaded{input.halves[source], input.groups[source / 2]};
            (half < halves ? loaded : QuantizedHalf{}).store(staged_, column * padded_halves_ + half);
        }
    }

    __device__ void quantize_column(int column, int row, int warp, float& warp_squares) const {
        constexpr int loads_in_flight = normalises ? 1 : 2;
        const float* input = reinterpret_cast<const float*>(products_.input) + row * products_.width;
        float squares = 0;
#pragma unroll 1
        for (int first = warp * warp_threads; first < padded_halves_;
             first += loads_in_flight * dot_threads) {
            HalfGroup loaded[loads_in_flight];
#pragma unroll
            for (int i = 0; i < loads_in_flight; ++i) {
                const int offset = (first + i * dot_threads + lane_index()) * half_values;
                if (offset < products_.width) {
                    loaded[i] = HalfGroup::load(input + offset);
                    if constexpr (normalises) {
                        weigh(loaded[i], first < dot_threads ? first_weights_ : norm_weights_at(offset),
                              squares);
                    }
                }
            }
#pragma unroll
            for (int i = 0; i < loads_in_flight; ++i) {
                const int half = first + i * dot_threads + lane_index();
                const QuantizedHalf quantized = quantize(loaded[i]);
                if (half < padded_halves_) {
                    quantized.store(staged_, column * padded_halves_ + half);
                }
            }
        }
        if constexpr (normalises) {
            squares = warp_sum(squares);
            if (lane_index() == 0) {
                warp_squares = squares;
            }
        }
    }

    __device__ static void weigh(HalfGroup& half, const HalfGroup& weights, float& squares) {
#pragma unroll
        for (int i = 0; i < half_values; ++i) {
            squares = fmaf(half.values[i], half.values[i], squares);
            half.values[i] *= weights.values[i];
        }
    }

    const Products& products_;
    QuantizedRows staged_;
    int padded_halves_; // in a column
    int first_column_;
    int first_row_;
    HalfGroup first_weights_;
};

} // namespace fuselab::engine::cuda
