// Columns of q8_1 activations in shared memory, and where each lane finds its share of them.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"

namespace fuselab::engine::cuda {

/// As many as one instruction of the tensor cores multiplies.
inline constexpr int max_block_columns = 4;

/// Each has its codes, and then its scales. Those of the padding up to whole tiles must be zero.
struct StagedColumns {
    std::byte* memory;
    int tiles;
    int columns;

    /// The columns begin 0, 16, 64 and 80 bytes into a line, so what is read together lies in different
    /// banks.
    __host__ __device__ static constexpr int bytes(int tiles, int columns) {
        return columns *
                   round_up(tiles * (tile_values + tile_groups * static_cast<int>(sizeof(float))), 128) +
               columns % 2 * 16 + columns / 2 * 64;
    }

    __device__ uint4* halves(int column) const {
        return reinterpret_cast<uint4*>(memory + bytes(tiles, column));
    }

    __device__ float* scales(int column) const {
        return reinterpret_cast<float*>(halves(column) + tiles * 2 * tile_groups);
    }
};

/// For one tile of four columns. Past the last column it repeats that. Each eight lanes bring the same half
/// of a pair of groups.
struct ColumnCursor {
    const uint4* halves;
    const float4* scales;

    __device__ explicit ColumnCursor(const StagedColumns& staged) {
        const int lane = lane_index();
        const int last = staged.columns - 1;
        halves =
            kept_shared(staged.halves(min(lane % 8 / 2, last)) + lane / 16 * 4 + lane % 2 * 2 + lane / 8 % 2);
        scales = kept_shared(reinterpret_cast<const float4*>(staged.scales(min(lane % 4, last))));
    }
};

/// For the eight groups of two tiles of one column. Lanes 8p to 8p + 7 bring pair p.
struct GroupCursor {
    const uint4* halves;
    const float2* scales;
    std::uint32_t brings_pair[4]; // 1 or 0: a product costs less than a choice, on the busier integer unit

    __device__ explicit GroupCursor(const StagedColumns& staged) {
        const int lane = lane_index();
        halves = kept_shared(staged.halves(0) + lane % 8 * 2 + lane / 8 % 2);
        scales = kept_shared(reinterpret_cast<const float2*>(staged.scales(0)) + lane % 4);
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
            brings_pair[pair] = kept(lane / 8 == pair ? 1U : 0U);
        }
    }
};

} // namespace fuselab::engine::cuda
