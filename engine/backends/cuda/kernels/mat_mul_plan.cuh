// How a product of many columns is dealt out to blocks.
//
// A task is eight strips by 32, 64 or 128 columns, and takes a step for each tile along the strips. Blocks
// take whole tasks in turn. Those left over, too few to keep the card busy, are laid end to end and cut into
// equal runs of steps, one for each block.
#pragma once

#include "engine/backends/cuda/kernels/expert_runs.cuh"
#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/backends/cuda/kernels/ring.cuh"
#include "engine/backends/cuda/kernels/tensor_cores.cuh"

namespace fuselab::engine::cuda {

inline constexpr int product_warps = 8;
inline constexpr int product_threads = product_warps * warp_threads;
inline constexpr int slot_panels = tile_values / panel_values;
inline constexpr int panel_alignment = 1024;

/// Two for the weights, and one for each panel of activations.
inline constexpr int weight_warps = 2;
inline constexpr int feeding_warps = weight_warps + slot_panels;
inline constexpr int mat_mul_threads = (product_warps + feeding_warps) * warp_threads;

/// In a slot, a strip's f16 or bf16 values lie as two panels of activations would.
inline constexpr int float_tile_bytes = slot_panels * strip_rows * line_bytes;

/// Through this, after the ring, the warps of gate and up trade their sums.
using Trades = float4[2][product_threads];

struct MatMulArguments {
    Products products;
    RingShape ring;
    int row_blocks;
    int column_blocks;
    int whole_tasks;
    int shared_tasks;
    int steps_per_block; // of the shared tasks
    float4* partials;    // the sums of block b for shared task t are part b + t
    int* arrivals;
    ExpertRuns
        sorted; // null without experts; with them every task is whole, and a run stands for a column block
};

struct MatMulPlan {
    int task_columns;
    Grid grid;
    MatMulArguments arguments;
    std::size_t workspace_bytes;
};

/// Reads only the shape of `products`, and leaves the other addresses null.
MatMulPlan plan_mat_mul(const Card& card, const Products& products);

} // namespace fuselab::engine::cuda
