// How a quantized mat-vec is dealt out to blocks, and how each of them streams its weights.
#pragma once

#include "engine/backends/cuda/kernels/lookahead.cuh"
#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/backends/cuda/kernels/ring.cuh"

namespace fuselab::engine::cuda {

inline constexpr int dot_warps = 8;
inline constexpr int dot_threads = dot_warps * warp_threads;

/// A block's own variables. The ring and the activation follow them.
struct MatVecShared {
    RingBarriers barriers;
    uint4 spare;
    float squares[max_mat_vec_columns][dot_warps];
    float partials[dot_warps][dot_threads];
};

struct MatVecArguments {
    Products products;
    RingShape ring;
    int slot_tiles;
    int slots_in_flight;
    int strips; // under Glu, those of gate and up alternate
    int strips_per_block;
    bool awaits_experts; // a kernel that may still be running chooses them
    Lookahead lookahead;
};

struct MatVecPlan {
    int block_columns; // 1, 2, 4 or 8
    Grid grid;
    MatVecArguments arguments;
};

MatVecPlan plan_mat_vec(const Site& site, const MatMul& op, const Products& products);

} // namespace fuselab::engine::cuda
