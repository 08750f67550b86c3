// Brings the activation into shared memory as q8_1. Each dot warp quantizes its own part, so that none need
// wait for another. A lane takes two quads of a pair of tiles, and so a warp reads whole sectors. A trip to
// memory can take a microsecond behind the weights, so a lane asks for as much at once as its registers hold.
#pragma once

#include "engine/backends/cuda/kernels/strip_plan.cuh"

namespace fuselab::engine::cuda {

/// The activation arrives ready, is quantized here, or is normalised and quantized here.
enum class Prologue : std::uint8_t { ready, quantize, normalise };

struct Activation {
    const std::byte* values;
    const float* norm_weight; // may be null
    int width;
    int rows;
    float inverse_width;
    float epsilon;
    Prologue prologue;

    static Activation of(const Site& site, TensorId id, const std::optional<Norm>& norm) {
        const Prologue for_floats = norm ? Prologue::normalise : Prologue::quantize;
        return {.values = site.addresses[id],
                .norm_weight = norm ? site.at(norm->weight) : nullptr,
                .width = site.width(id),
                .rows = site.rows(id),
                .inverse_width = 1.0F / static_cast<float>(site.width(id)),
                .epsilon = norm ? norm->epsilon : 0,
                .prologue = site.graph[id].type == DataType::q8_1 ? Prologue::ready : for_floats};
    }
};

template <int Columns>
class Staging {
public:
    using Squares = float[max_block_columns][dot_warps];

    /// Columns past the last row repeat it.
    __device__ Staging(const Activation& input, int first_row, StagedColumns staged)
        : input_(input), first_row_(first_row), staged_(staged) {}

    /// Awaits the kernels ahead, as late as it can. Quantizing does not depend on scale, so a norm only
    /// leaves each warp's sum of squares, to divide by later.
    __device__ __forceinline__ void run(Squares& squares) const {
        if (input_.prologue == Prologue::ready) {
            copy();
        } else if (input_.prologue == Prologue::normalise) {
            quantize_any<true>(squares);
        } else if (Columns == 1 && input_.width > few_sweeps * sweep_values) {
            quantize<false, 3 * few_sweeps>(squares);
        } else {
            quantize_any<false>(squares);
        }
        __syncwarp();
    }

    /// For an activation that is known to be f32, with no norm, and narrow.
    __device__ __forceinline__ void run_plain(Squares& squares) const {
        quantize<false, few_sweeps>(squares);
        __syncwarp();
    }

private:
    static constexpr int sweep_values = sweep_tiles * tile_values;
    static constexpr int few_sweeps = 3;

    /// For each sweep, four values and the four that lie eight further on, in the order of the quads' bytes.
    template <int Sweeps>
    struct Round {
        float values[Sweeps][8];
    };

    /// Where this lane's share of the next sweep lies, in the first column.
    struct Cursor {
        const float* values;
        int offset; // in the row
        uint2* quads;
        float* scale;

        __device__ void advance(int sweeps) {
            values += sweeps * sweep_values;
            offset += sweeps * sweep_values;
            quads += sweeps * dot_threads;
            scale += sweeps * sweep_tiles * tile_groups;
        }
    };

    __device__ int row_of(int column) const {
        return Columns == 1 ? first_row_ : min(first_row_ + column, input_.rows - 1);
    }

    __device__ Cursor first_cursor() const {
        const int half = threadIdx.x / 2;
        const int offset = half * half_values + threadIdx.x % 2 * 4;
        return {kept(reinterpret_cast<const float*>(input_.values) + first_row_ * input_.width + offset),
                kept(offset), kept_shared(reinterpret_cast<uint2*>(staged_.halves(0)) + threadIdx.x),
                kept_shared(staged_.scales(0) + half / 2)};
    }

    /// Zeros lie past the end of the row.
    template <int Sweeps>
    __device__ Round<Sweeps> load(const float* own, int offset) const {
        Round<Sweeps> round;
#pragma unroll
        for (int i = 0; i < Sweeps; ++i) {
#pragma unroll
            for (int j = 0; j < 2; ++j) {
                const float4 four = i * sweep_values < input_.width - offset
                                        ? *reinterpret_cast<const float4*>(own + i * sweep_values + 8 * j)
                                        : float4{};
                round.values[i][j] = four.x;
                round.values[i][j + 2] = four.y;
                round.values[i][j + 4] = four.z;
                round.values[i][j + 6] = four.w;
            }
        }
        return round;
    }

    /// Blocks begin with different columns, or they would all queue for the same few slices of L2.
    __device__ void copy() const {
        const int groups = input_.width / group_values;
        const QuantizedRows input = QuantizedRows::in(const_cast<std::byte*>(input_.values),
                                                      std::size_t{1} * input_.rows * input_.width);
        int column = Columns == 1 ? 0 : kept(blockIdx.x % staged_.columns);
        await_predecessors();
#pragma unroll 1
        for (int left = staged_.columns; left > 0; --left) {
            const int first = row_of(column) * groups;
            const uint4* from = input.halves + 2 * first + threadIdx.x;
            uint4* to = staged_.halves(column) + threadIdx.x;
#pragma unroll 1
            for (int half = threadIdx.x; half < 2 * groups; half += dot_threads) {
                copy_16_bytes(to, from);
                to += dot_threads;
                from += dot_threads;
            }
#pragma unroll 1
            for (int group = threadIdx.x; group < staged_.tiles * tile_groups; group += dot_threads) {
                copy_4_bytes_or_zeros(staged_.scales(column) + group, input.scales + first + group,
                                      group < groups);
            }
            column = column + 1 < staged_.columns ? column + 1 : 0;
        }
        await_copies();
        synchronise_first_warps<dot_warps>();
    }

    /// A norm's squares add up by rounds, so those must not depend on the number of columns.
    template <bool Normalises>
    __device__ __forceinline__ void quantize_any(Squares& squares) const {
        if (input_.width <= sweep_values) {
            quantize<Normalises, 1>(squares);
        } else if (input_.width <= 2 * sweep_values) {
            quantize<Normalises, 2>(squares);
        } else {
            quantize<Normalises, few_sweeps>(squares);
        }
    }

    template <bool Normalises, int Sweeps>
    __device__ __forceinline__ void quantize(Squares& squares) const {
        Cursor cursor = first_cursor();
        const bool weighted = Normalises && input_.norm_weight != nullptr;
        Round<Sweeps> weights{};
        const auto load_weights = [&] {
            if (weighted) {
                weights = load<Sweeps>(input_.norm_weight + cursor.offset, cursor.offset);
            }
        };
        load_weights();
        float* totals = Normalises ? kept_shared(&squares[0][threadIdx.x / warp_threads]) : nullptr;
        await_predecessors();
#pragma unroll 1
        for (int start = 0;; load_weights()) {
            Round<Sweeps> rounds[Columns];
#pragma unroll
            for (int column = 0; column < Columns; ++column) {
                rounds[column] =
                    load<Sweeps>(cursor.values + (row_of(column) - first_row_) * input_.width, cursor.offset);
            }
#pragma unroll
            for (int column = 0; column < Columns; ++column) {
                if (column == 0 || column < staged_.columns) {
                    const float sum = Normalises ? sum_of_squares(rounds[column]) : 0;
                    store(rounds[column], weighted, weights, cursor, column, start);
                    if (Normalises && lane_index() == 0) {
                        totals[column * dot_warps] = start == 0 ? sum : totals[column * dot_warps] + sum;
                    }
                }
            }
            start += Sweeps * sweep_values;
            if (Sweeps < few_sweeps || start >= input_.width) {
                break;
            }
            cursor.advance(Sweeps);
        }
    }

    template <int Sweeps>
    __device__ static float sum_of_squares(const Round<Sweeps>& round) {
        float sum = 0;
#pragma unroll
        for (const auto& eight : round.values) {
#pragma unroll
            for (const float value : eight) {
                sum = fmaf(value, value, sum);
            }
        }
        return warp_sum(sum);
    }

    /// `start` is where the round begins in the row.
    template <int Sweeps>
    __device__ void store(const Round<Sweeps>& round, bool weighted, const Round<Sweeps>& weights,
                          const Cursor& cursor, int column, int start) const {
        const int bytes = StagedColumns::bytes(staged_.tiles, column);
#pragma unroll
        for (int i = 0; i < Sweeps; ++i) {
            if (i >= few_sweeps && start + i * sweep_values >= input_.width) {
                break;
            }
            float x[8];
#pragma unroll
            for (int j = 0; j < 8; ++j) {
                x[j] = weighted ? round.values[i][j] * weights.values[i][j] : round.values[i][j];
            }
            const GroupScale group = GroupScale::of<4>(x);
            const uint2 codes = {group.quad(x[0], x[1], x[2], x[3]), group.quad(x[4], x[5], x[6], x[7])};
            const bool exists = i * sweep_values < staged_.tiles * tile_values - cursor.offset;
            if (exists) {
                cursor.quads[bytes / sizeof(uint2) + i * dot_threads] = codes;
            }
            if (exists && threadIdx.x % 4 == 0) {
                cursor.scale[bytes / sizeof(float) + i * sweep_tiles * tile_groups] = group.scale;
            }
        }
    }

    const Activation& input_;
    int first_row_;
    StagedColumns staged_;
};

} // namespace fuselab::engine::cuda
