// How the strips of quantized matrices are dealt out to blocks for a few columns, and how a block streams its
// share through shared memory.
#pragma once

#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/backends/cuda/kernels/ring.cuh"
#include "engine/backends/cuda/kernels/tile_dot.cuh"

#include <span>

namespace fuselab::engine::cuda {

/// A "sweep" along a strip gives each dot warp two adjacent tiles, or ends with a strip that is narrower. One
/// more warp fetches them.
inline constexpr int dot_warps = 8;
inline constexpr int sweep_tiles = 2 * dot_warps;
inline constexpr int dot_threads = dot_warps * warp_threads;
inline constexpr int strip_threads = dot_threads + warp_threads;

/// A slot of the ring holds this many sweeps. A warp multiplies them side by side, which hides their latency.
__host__ __device__ constexpr int slot_sweeps(bool is_low_bit) {
    return is_low_bit ? 2 : 1;
}

/// Two blocks of one column fit on a multiprocessor, so that the second fetches while the first computes.
template <int Columns>
inline constexpr int strip_registers = Columns == 1 ? 96 : 168;

/// A multiprocessor has those registers for 20 warps: a block of 11 and one of 9, but not two of 11.
inline constexpr int filling_threads = strip_threads + 2 * warp_threads;

/// Each warp's sums of one strip and one column, and a gap that keeps two strips in different banks.
inline constexpr int partial_floats = (dot_warps + 1) * strip_rows;

/// A block's own variables.
struct StripShared {
    RingBarriers barriers;
    uint4 spare;
    alignas(16) float squares[max_block_columns][dot_warps];
    float addends[dot_threads];
};

/// The blocks that share one matrix, or a gate and its up matrix. A "unit" is a strip of each.
struct StripTeam {
    int units;
    int units_per_block;

    [[nodiscard]] int blocks() const { return ceil_div(units, units_per_block); }
};

struct StripPlan {
    RingShape ring;
    int slot_tiles;
    int slots_in_flight;   // while the activation is awaited
    int most_in_flight;    // after that
    int tiles;             // in a strip
    int columns;           // of a block
    int batch_units;       // whose partial sums are added up together
    int sides;             // strips in a unit
    bool has_whole_sweeps; // a slot holds `slot_sweeps`, and no strip ends within a pair of tiles

    // Shared memory holds the ring, the activation and the partial sums.
    int staged_offset;
    int partials_offset;
    std::size_t bytes;

    [[nodiscard]] __host__ __device__ int sweep_length() const {
        return tiles < sweep_tiles ? tiles : sweep_tiles;
    }
};

/// What one kind of team has to do.
struct StripWork {
    std::span<const Matrix> matrices; // one, or a gate and its up matrix
    int teams = 1;
};

/// Gives the blocks as even shares of the bytes as keep them within `most_blocks`, where that can be. A share
/// is a multiple of `together` units.
std::vector<StripTeam> deal_strips(std::span<const StripWork> works, int most_blocks, int together = 1);

/// With as many of the columns as leave the ring two slots. No block has more than `units`.
StripPlan plan_strips(const Card& card, std::span<const StripWork> works, int width, int columns, int units);

bool fit_side_by_side(const Card& card, const StripPlan& one, const StripPlan& other);

} // namespace fuselab::engine::cuda
