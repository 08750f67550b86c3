// How a quantized mat-vec is dealt out to blocks, and how each of them streams its weights.
#pragma once

#include "engine/backends/cuda/kernels/lookahead.cuh"
#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/backends/cuda/kernels/ring.cuh"
#include "engine/backends/cuda/kernels/tile_dot.cuh"

namespace fuselab::engine::cuda {

inline constexpr int dot_warps = 8;
inline constexpr int dot_threads = dot_warps * warp_threads;

/// A strip is cut into chunks of this many tiles, and a slot of the ring holds a chunk for each dot warp.
template <class Family>
inline constexpr int chunk_tiles = std::is_same_v<Family, LowBit> ? 4 : 2;

/// The activation arrives ready, is quantized here, or is normalised and quantized here.
enum class Prologue : std::uint8_t { ready, quantize, normalise };

/// What one thread writes at the end of a batch. It waits in shared memory, as the products need the
/// registers.
struct BatchOutput {
    int index; // in its matrix's output, or -1
    float addend;
    std::uint16_t partial;
    std::uint8_t matrix;
    std::uint8_t column; // within the block
};

/// A block's own variables. The ring, the activation and the partial sums follow them.
struct MatVecShared {
    RingBarriers barriers;
    uint4 spare;
    float squares[max_mat_vec_columns][dot_warps];
    BatchOutput outputs[dot_threads];
};

struct MatVecArguments {
    Products products;
    Prologue prologue;
    RingShape ring;
    int slots_in_flight;
    int block_columns;
    int strips; // when gated, those of gate and up alternate
    int strips_per_block;
    int batch_strips;    // as many as give each thread an output
    bool awaits_experts; // a kernel that may still be running chooses them
    bool admits_late;
    Lookahead lookahead;
};

struct MatVecPlan {
    Grid grid;
    MatVecArguments arguments;
};

MatVecPlan plan_mat_vec(const Site& site, const MatMul& op, const Products& products);

} // namespace fuselab::engine::cuda
