// A block's share of quantized strips times a few columns.
//
// Its last warp streams the tiles into a ring, and starts before the kernels ahead have finished: memory
// stays busy while the activation is awaited. The others multiply, and leave partial sums.
// After a batch of strips those are added up, a thread for each output and always in one order,
// so no result depends on how strips were dealt out or on how many columns there are.
#pragma once

#include "engine/backends/cuda/kernels/staging.cuh"
#include "engine/backends/cuda/kernels/strip_run.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {

/// Where a thread's output lies.
struct OutputPlace {
    int row;
    int column; // within the block
};

/// Whether this warp is there only to hold registers. It has then done so for as long as that matters.
__device__ inline bool was_filling(int warp) {
    if (warp > dot_warps) {
        await_predecessors();
    }
    return warp > dot_warps;
}

template <class Arguments>
Launch one_column_launch(void (*kernel)(Arguments), const Grid& grid, const Arguments& arguments) {
    Launch launch = make_launch(kernel, grid, arguments);
    launch.filling_threads = filling_threads;
    return launch;
}

template <int Columns, class Family>
class StripBlock {
public:
    /// Called by the whole block. Its units end with the matrix, if not before.
    __device__ StripBlock(const StripPlan& plan, const Matrix* matrices, int first_unit, int units,
                          StripShared& shared, std::byte* memory)
        : plan_(plan),
          matrices_(matrices),
          shared_(shared),
          ring_(*kept_shared(&shared.barriers), memory, plan.ring, dot_warps),
          staged_{memory + plan.staged_offset, plan.tiles, Columns == 1 ? 1 : plan.columns},
          partials_(reinterpret_cast<float*>(memory + plan.partials_offset)),
          first_unit_(uniform(first_unit)),
          end_row_(uniform(min((first_unit + units) * strip_rows, matrices[0].rows))) {}

    /// For the last warp. A batch comes as a run of tiles from each matrix, and a run starts a new slot.
    /// With `admits` the next kernel may start once the first piece is asked for, and so queues behind that.
    __device__ void stream(int expert, bool admits) {
        int in_flight = plan_.slots_in_flight;
#pragma unroll 1
        for (int batch = first_unit_; batch * strip_rows < end_row_; batch += plan_.batch_units) {
#pragma unroll 1
            for (int side = 0; side < plan_.sides; ++side) {
                const Matrix& matrix = matrices_[side];
                const int strip_bytes = plan_.tiles * matrix.tile_bytes;
                const int step = plan_.slot_tiles * matrix.tile_bytes;
                const std::byte* source =
                    matrix.weights + expert * matrix.expert_bytes + std::size_t{1} * batch * strip_bytes;
#pragma unroll 1
                for (int left = units_of(batch) * strip_bytes; left > 0; left -= step, source += step) {
                    if (in_flight < plan_.most_in_flight && ring_.is_first_emptied()) {
                        in_flight = plan_.most_in_flight;
                    }
                    ring_.await_fewer_in_flight(in_flight);
                    ring_.template copy<Reuse::none>(ring_.acquire(), source, min(step, left));
                    ring_.publish();
                    if (admits) {
                        admit_successor();
                        admits = false;
                    }
                }
            }
        }
    }

    [[nodiscard]] __device__ const Ring& ring() const { return ring_; }

    /// For the other warps. Each output's thread calls `begin(place)` before the products, and then
    /// `finish(place, product)`. With two matrices that is silu(gate) * up. A warp has 32 adjacent rows of
    /// one column.
    template <class Begin, class Finish>
    __device__ __forceinline__ void multiply(const Activation& input, int first_row, int warp, Begin begin,
                                             Finish finish) {
        StripRuns<Columns> runs(plan_, ring_, staged_, warp);
        Staging<Columns>(input, first_row, staged_).run(shared_.squares);
        if (runs.warps_change_parts()) {
            synchronise_first_warps<dot_warps>();
        }
#pragma unroll 1
        for (int batch = first_unit_;;) {
            const int units = units_of(batch);
            if (has_output(batch, warp)) {
                begin(place_in(batch, warp));
            }
#pragma unroll 1
            for (int side = 0; side < plan_.sides; ++side) {
                with_tile<Family>(matrices_[side].type, [&]<class Tile>() {
                    runs.template multiply<Tile>(units, partials_of(side * plan_.batch_units, 0));
                });
            }
            synchronise_first_warps<dot_warps>();
            if (has_output(batch, warp)) {
                const OutputPlace place = place_in(batch, warp);
                finish(place, product_at(place, batch, input));
            }
            batch += plan_.batch_units;
            if (batch * strip_rows >= end_row_) {
                break;
            }
            synchronise_first_warps<dot_warps>();
        }
    }

private:
    __device__ int units_of(int batch) const {
        return min(plan_.batch_units, static_cast<int>(ceil_div<unsigned>(end_row_, strip_rows)) - batch);
    }

    /// By side and unit, and then by column.
    __device__ float* partials_of(int strip, int column) const {
        return partials_ + (strip * staged_.columns + column) * partial_floats;
    }

    __device__ static OutputPlace place_in(int batch, unsigned warp) {
        return {batch * strip_rows + static_cast<int>(warp / Columns) * warp_threads + lane_index(),
                static_cast<int>(warp % Columns)};
    }

    __device__ bool has_output(int batch, int warp) const {
        const OutputPlace place = place_in(batch, warp);
        return place.row < min((batch + plan_.batch_units) * strip_rows, end_row_) &&
               place.column < staged_.columns;
    }

    __device__ float product_at(OutputPlace place, int batch, const Activation& input) const {
        const auto sum = [&](int side) {
            const int strip =
                side * plan_.batch_units + static_cast<unsigned>(place.row) / strip_rows - batch;
            return sum_of_partials(partials_of(strip, place.column), lane_index() % strip_rows);
        };
        const float first = sum(0);
        float scale = 1;
        if (input.prologue == Prologue::normalise) {
            const auto* squares = reinterpret_cast<const float4*>(shared_.squares[place.column]);
            float total = 0;
#pragma unroll
            for (int i = 0; i < dot_warps / 4; ++i) {
                total += (squares[i].x + squares[i].y) + (squares[i].z + squares[i].w);
            }
            scale = rsqrtf(fmaf(total, input.inverse_width, input.epsilon));
        }
        return plan_.sides == 1 ? first * scale : silu(first * scale) * (sum(1) * scale);
    }

    const StripPlan& plan_;
    const Matrix* matrices_;
    StripShared& shared_;
    Ring ring_;
    StagedColumns staged_;
    float* partials_;
    int first_unit_;
    int end_row_;
};

} // namespace fuselab::engine::cuda
