// A mat-vec's prologue: its dot warps leave the block's columns in shared memory as q8_1. A thread takes two
// quads at a time, so that a warp reads whole sectors. A trip to memory can take a microsecond behind the
// weights, so a thread asks for as much at once as its registers hold.
#pragma once

#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"

namespace fuselab::engine::cuda {

template <int Columns>
class Staging {
public:
    using Squares = float[max_mat_vec_columns][dot_warps];

    __device__ Staging(const Products& products, StagedColumns staged, int first_column)
        : products_(products), staged_(staged), first_column_(first_column) {}

    /// Awaits the kernels ahead, as late as it can. Quantizing does not depend on scale, so a norm only
    /// leaves each warp's sum of squares, for the epilogue to divide by.
    __device__ void run(Prologue prologue, int warp, Squares& squares) const {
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
    static constexpr int sweep_values = 8 * dot_threads;
    static constexpr int most_sweeps = 3;
    static constexpr int columns_at_once = 4;

    /// For each sweep, four values and the four that lie eight further on, in the order of the quads' bytes.
    template <int Sweeps>
    struct Round {
        float values[Sweeps][8];
    };

    /// Only experts share a row of input, and their blocks have one column.
    __device__ int input_row(int column) const {
        return Columns == 1 ? products_.input_row(first_column_)
                            : min(first_column_ + column, products_.columns - 1);
    }

    __device__ static int own_offset(int first, int sweep) {
        return first + sweep * sweep_values + threadIdx.x / 2 * half_values + threadIdx.x % 2 * 4;
    }

    /// Past the end of the row it repeats some values.
    template <int Sweeps>
    __device__ void load(Round<Sweeps>& round, const float* row, int first) const {
#pragma unroll
        for (int i = 0; i < Sweeps; ++i) {
            const float* own = row + min(own_offset(first, i), products_.width - 12);
#pragma unroll
            for (int j = 0; j < 2; ++j) {
                const float4 four = *reinterpret_cast<const float4*>(own + 8 * j);
                round.values[i][j] = four.x;
                round.values[i][j + 2] = four.y;
                round.values[i][j + 4] = four.z;
                round.values[i][j + 6] = four.w;
            }
        }
    }

    __device__ void copy() const {
        const int halves = products_.width / half_values;
        const int padded_groups = staged_.tiles * tile_groups;
        const QuantizedRows input = QuantizedRows::in(
            const_cast<std::byte*>(products_.input), std::size_t{1} * products_.input_rows * products_.width);
        int first = kept(input_row(0) * halves);
        await_predecessors();
#pragma unroll 1
        for (int column = 0; column < staged_.columns; first = input_row(++column) * halves) {
#pragma unroll 2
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
    __device__ void quantize(int warp, Squares& squares) const {
        if (products_.width <= sweep_values) {
            quantize<Normalises, 1>(warp, squares);
        } else if (products_.width <= 2 * sweep_values) {
            quantize<Normalises, 2>(warp, squares);
        } else {
            quantize<Normalises, most_sweeps>(warp, squares);
        }
    }

    /// The rounds that are fetched together are those of several columns, or several of a lone one.
    template <bool Normalises, int Sweeps>
    __device__ void quantize(int warp, Squares& squares) const {
        constexpr int round_values = Sweeps * sweep_values;
        constexpr int rounds_at_once = Columns == 1 && !Normalises && Sweeps == most_sweeps ? 3 : 1;
        constexpr int at_once = Columns == 1 ? rounds_at_once : columns_at_once;
        const auto* input = reinterpret_cast<const float*>(products_.input);
        const float* first_row = kept(input + input_row(0) * products_.width);
        const bool weighted = Normalises && products_.norm_weight != nullptr;
        Round<Sweeps> weights{};
        if (weighted) {
            load(weights, products_.norm_weight, 0);
        }
        await_predecessors();
        int start = 0;
#pragma unroll 1
        do {
#pragma unroll 1
            for (int base = 0; base < (Columns > columns_at_once ? staged_.columns : 1);
                 base += columns_at_once) {
                const auto column = [&](int k) { return Columns == 1 ? 0 : base + k; };
                const auto first = [&](int k) { return start + (Columns == 1 ? k * round_values : 0); };
                const auto exists = [&](int k) {
                    return k == 0 || (column(k) < staged_.columns && first(k) < products_.width);
                };
                Round<Sweeps> rounds[at_once];
#pragma unroll
                for (int k = 0; k < at_once; ++k) {
                    if (exists(k)) {
                        load(rounds[k],
                             Columns == 1 ? first_row : input + input_row(column(k)) * products_.width,
                             first(k));
                    }
                }
#pragma unroll
                for (int k = 0; k < at_once; ++k) {
                    if (exists(k)) {
                        if constexpr (Normalises) {
                            add_squares(rounds[k], start, squares[column(k)][warp]);
                        }
                        store(rounds[k], weighted, weights, column(k), first(k));
                    }
                }
            }
            start += rounds_at_once * round_values;
            if (weighted && start < products_.width) {
                load(weights, products_.norm_weight, start);
            }
        } while (Sweeps == most_sweeps && start < products_.width);
    }

    template <int Sweeps>
    __device__ void add_squares(const Round<Sweeps>& round, int first, float& total) const {
        float sum = 0;
#pragma unroll
        for (int i = 0; i < Sweeps; ++i) {
            float squares = 0;
#pragma unroll
            for (const float value : round.values[i]) {
                squares = fmaf(value, value, squares);
            }
            sum += own_offset(first, i) < products_.width ? squares : 0;
        }
        sum = warp_sum(sum);
        if (lane_index() == 0) {
            total = first == 0 ? sum : total + sum;
        }
    }

    template <int Sweeps>
    __device__ void store(const Round<Sweeps>& round, bool weighted, const Round<Sweeps>& weights, int column,
                          int first) const {
        const int own_half = first / half_values + threadIdx.x / 2;
        uint2* quads = reinterpret_cast<uint2*>(&staged_.half(column, own_half)) + threadIdx.x % 2;
        float* scale = staged_.scales(column) + own_half / 2;
#pragma unroll
        for (int i = 0; i < Sweeps; ++i) {
            float x[8];
#pragma unroll
            for (int j = 0; j < 8; ++j) {
                x[j] = weighted ? round.values[i][j] * weights.values[i][j] : round.values[i][j];
            }
            const GroupScale group = GroupScale::of<4>(x);
            const uint2 codes = {group.quad(x[0], x[1], x[2], x[3]), group.quad(x[4], x[5], x[6], x[7])};
            const int offset = own_offset(first, i);
            if (offset < products_.width) {
                quads[i * dot_threads] = codes;
            }
            if (offset < staged_.tiles * tile_values && threadIdx.x % 4 == 0) {
                scale[i * sweep_values / group_values] = offset < products_.width ? group.scale : 0;
            }
        }
    }

    const Products& products_;
    StagedColumns staged_;
    int first_column_;
};

} // namespace fuselab::engine::cuda
