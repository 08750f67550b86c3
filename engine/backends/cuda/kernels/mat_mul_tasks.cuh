// The steps that a block of `mul_mat_q` takes, and the warps that fetch their operands into its ring.
//
// A slot holds one step: two panels of activations, and then a tile for each product warp. Tiles are too
// small for the bulk copy engine, so lanes copy them. When gated, even warps have the gate's and odd ones the
// up matrix's.
#pragma once

#include "engine/backends/cuda/kernels/mat_mul_plan.cuh"

namespace fuselab::engine::cuda {

/// Some steps of one task.
struct Segment {
    const Matrix* matrix; // when gated the gate, with the up matrix after it
    int first_row;
    int expert;
    int first_column; // with experts, among the sorted ones
    int columns;
    int first_tile;
    int end_tile;
    int shared_task; // -1 for a whole one
};

/// Every warp walks the block's segments for itself. With experts, only once the kernels ahead have ended.
template <int Columns>
class Segments {
public:
    __device__ explicit Segments(const MatMulArguments& arguments)
        : arguments_(arguments),
          tiles_(ceil_div(arguments.products.width, tile_values)),
          whole_tasks_(gathers() ? arguments.row_blocks * *arguments.sorted.count : arguments.whole_tasks),
          task_(blockIdx.x),
          step_(blockIdx.x * arguments.steps_per_block),
          end_step_(min(step_ + arguments.steps_per_block, arguments.shared_tasks * tiles_)) {}

    __device__ bool gathers() const { return arguments_.sorted.count != nullptr; }

    __device__ bool next(Segment& segment) {
        int task = task_;
        if (task_ < whole_tasks_) {
            segment = {.end_tile = tiles_, .shared_task = -1};
            task_ += gridDim.x;
        } else if (step_ < end_step_) {
            const int first_tile = step_ % tiles_;
            segment = {.first_tile = first_tile,
                       .end_tile = min(tiles_, first_tile + end_step_ - step_),
                       .shared_task = step_ / tiles_};
            task = whole_tasks_ + segment.shared_task;
            step_ += segment.end_tile - first_tile;
        } else {
            return false;
        }
        place(task, segment);
        return true;
    }

    __device__ int column_of(const Segment& segment, int index) const {
        return gathers() ? arguments_.sorted.columns[segment.first_column + index]
                         : segment.first_column + index;
    }

    __device__ const Matrix& matrix_of(const Segment& segment, int warp) const {
        return segment.matrix[arguments_.products.gated ? warp % 2 : 0];
    }

    __device__ int first_row_of(const Segment& segment, int warp) const {
        return segment.first_row + (arguments_.products.gated ? warp / 2 : warp) * strip_rows;
    }

private:
    /// Tasks that run at the same time share their weights, which are then read from memory once.
    __device__ void place(int task, Segment& segment) const {
        const Products& products = arguments_.products;
        int row_block = 0;
        if (gathers()) {
            const ExpertRun run = arguments_.sorted.runs[task / arguments_.row_blocks];
            row_block = task % arguments_.row_blocks;
            segment.expert = run.expert;
            segment.first_column = run.first;
            segment.columns = run.count;
        } else {
            row_block = task / arguments_.column_blocks;
            segment.first_column = task % arguments_.column_blocks * Columns;
            segment.columns = min(Columns, products.columns - segment.first_column);
        }
        constexpr int task_rows = product_warps * strip_rows;
        segment.matrix = products.gated ? products.matrices : &locate(products, task_rows, row_block);
        segment.first_row = row_block * (products.gated ? task_rows / 2 : task_rows);
    }

    const MatMulArguments& arguments_;
    int tiles_; // in a strip
    int whole_tasks_;
    int task_;
    int step_;
    int end_step_;
};

template <int Columns>
class Feeder {
public:
    static constexpr int panel_bytes = Columns * line_bytes;
    static constexpr int weights_offset = slot_panels * panel_bytes;

    __device__ Feeder(const MatMulArguments& arguments, Ring ring)
        : products_(arguments.products), segments_(arguments), ring_(ring) {}

    /// `feeder` counts from the first feeding warp.
    __device__ void run(int feeder) {
        for (Segment segment; segments_.next(segment);) {
            if (feeder >= weight_warps) {
                segments_.gathers() ? gather_panels(segment, feeder - weight_warps)
                                    : copy_panels(segment, feeder - weight_warps);
            } else if (is_tiled(segment.matrix->type)) {
                copy_tiles(segment, feeder * own_strips);
            } else {
                copy_floats(segment, feeder * own_strips);
            }
        }
        await_copies();
    }

private:
    static constexpr int own_strips = product_warps / weight_warps;

    /// Calls `copy(slot, tile)` for each step.
    template <class Copy>
    __device__ void fill_slots(const Segment& segment, Copy copy) {
#pragma unroll 1
        for (int tile = segment.first_tile; tile < segment.end_tile; ++tile) {
            copy(ring_.acquire(), tile);
            ring_.publish();
        }
    }

    /// Past the last strip it repeats that one.
    __device__ void copy_tiles(const Segment& segment, int first_warp) {
        const int bytes = segment.matrix->tile_bytes;
        const std::byte* strips[own_strips];
#pragma unroll
        for (int i = 0; i < own_strips; ++i) {
            const Matrix& matrix = segments_.matrix_of(segment, first_warp + i);
            const std::size_t strip =
                min(segments_.first_row_of(segment, first_warp + i), matrix.rows - 1) / strip_rows;
            strips[i] = matrix.weights + segment.expert * matrix.expert_bytes +
                        strip * ceil_div(products_.width, tile_values) * bytes;
        }
        fill_slots(segment, [&](std::byte* slot, int tile) {
#pragma unroll 1
            for (int offset = lane_index() * 16; offset < bytes; offset += warp_threads * 16) {
#pragma unroll
                for (int i = 0; i < own_strips; ++i) {
                    copy_16_bytes(slot + weights_offset + (first_warp + i) * bytes + offset,
                                  strips[i] + static_cast<unsigned>(tile * bytes + offset));
                }
            }
            ring_.include_lane_copies();
        });
    }

    /// Past the last row it repeats that one, and past the end of the width it writes zeros.
    __device__ void copy_floats(const Segment& segment, int first_warp) {
        const int piece = lane_index() % (slot_panels * line_pieces);
        fill_slots(segment, [&](std::byte* slot, int tile) {
            const int first = tile * tile_values + piece * 8;
            std::byte* panel = slot + weights_offset + piece / line_pieces * strip_rows * line_bytes;
#pragma unroll 1
            for (int warp = first_warp; warp < first_warp + own_strips; ++warp) {
                const Matrix& matrix = segments_.matrix_of(segment, warp);
                const int first_row = segments_.first_row_of(segment, warp);
                const int last_row = matrix.rows - 1;
                const auto* values =
                    reinterpret_cast<const half*>(matrix.weights + segment.expert * matrix.expert_bytes) +
                    min(first, products_.width - 8);
#pragma unroll
                for (int i = 0; i < strip_rows; i += 2) {
                    const int line = i + lane_index() / 16;
                    copy_16_bytes_or_zeros(
                        panel + warp * float_tile_bytes + swizzled_offset(line, piece % line_pieces),
                        values + std::size_t{1} * min(first_row + line, last_row) * products_.width,
                        first < products_.width);
                }
            }
            ring_.include_lane_copies();
        });
    }

    /// Past the end of the width the weights are zero, and any finite panel will do.
    __device__ const std::byte* panel_at(int tile, int panel) const {
        const std::size_t index = min(tile * slot_panels + panel, products_.width / panel_values - 1);
        return products_.input + index * products_.input_rows * line_bytes;
    }

    // A slot's lines past the last column keep old bytes, which reach only sums that are never stored.

    __device__ void copy_panels(const Segment& segment, int panel) {
        fill_slots(segment, [&](std::byte* slot, int tile) {
            ring_.copy<Reuse::likely>(slot + panel * panel_bytes,
                                      panel_at(tile, panel) + segment.first_column * line_bytes,
                                      segment.columns * line_bytes);
        });
    }

    __device__ void gather_panels(const Segment& segment, int panel) {
        constexpr int lines_at_once = warp_threads / line_pieces;
        const int piece = lane_index() % line_pieces;
        const int own_line = lane_index() / line_pieces;
        int rows[Columns / warp_threads];
#pragma unroll
        for (int i = 0; i < Columns / warp_threads; ++i) {
            rows[i] = products_.input_row(
                segments_.column_of(segment, min(i * warp_threads + lane_index(), segment.columns - 1)));
        }
        unsigned offsets[Columns / lines_at_once];
#pragma unroll
        for (int line = 0; line < Columns; line += lines_at_once) {
            offsets[line / lines_at_once] = swizzled_offset(
                __shfl_sync(whole_warp, rows[line / warp_threads], line % warp_threads + own_line), piece);
        }
        // The swizzle repeats after eight lines.
        const int places[] = {kept(panel * panel_bytes + swizzled_offset(own_line, piece)),
                              kept(panel * panel_bytes + swizzled_offset(own_line + lines_at_once, piece))};
        const int lines_left = kept(segment.columns - own_line);
        fill_slots(segment, [&](std::byte* slot, int tile) {
            const std::byte* source = kept(panel_at(tile, panel));
#pragma unroll
            for (int line = 0; line < Columns; line += lines_at_once) {
                if (line < lines_left) {
                    copy_16_bytes(slot + places[line / lines_at_once % 2] + line / 8 * 8 * line_bytes,
                                  source + offsets[line / lines_at_once]);
                }
            }
            ring_.include_lane_copies();
        });
    }

    const Products& products_;
    Segments<Columns> segments_;
    Ring ring_;
};

} // namespace fuselab::engine::cuda
