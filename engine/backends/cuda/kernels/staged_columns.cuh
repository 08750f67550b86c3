// Columns of q8_1 activations in shared memory, and where each lane finds its share of them.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"

namespace fuselab::engine::cuda {

/// As many as one instruction of the tensor cores multiplies.
inline constexpr int pass_columns = 4;

/// Each has its codes, and then its scales. Those of the padding up to whole tiles must be zero.
struct StagedColumns {
    std::byte* memory;
    int tiles;
    int columns;

    /// With this, and the order of the halves below, what is read together lies in different banks.
    __host__ __device__ static constexpr int column_bytes(int tiles) {
        return round_up(tiles * (tile_values + tile_groups * static_cast<int>(sizeof(float))), 128) + 32;
    }

    __host__ __device__ static constexpr int bytes(int tiles, int columns) {
        return columns * column_bytes(tiles);
    }

    __device__ uint4* halves(int column) const {
        return reinterpret_cast<uint4*>(memory + column * column_bytes(tiles));
    }

    /// Two groups' lower halves come first, and then their upper ones.
    __device__ uint4& half(int column, int index) const {
        return halves(column)[(index & ~3) | (index & 1) << 1 | (index & 2) >> 1];
    }

    __device__ float* scales(int column) const {
        return reinterpret_cast<float*>(halves(column) + tiles * 2 * tile_groups);
    }
};

/// For `Passes` times four columns. Past the last column it repeats that.
template <int Passes>
struct ColumnCursor {
    const uint4* halves[Passes];
    const float4* scales[Passes];

    __device__ explicit ColumnCursor(const StagedColumns& staged) {
        const int lane = lane_index();
#pragma unroll
        for (int pass = 0; pass < Passes; ++pass) {
            const auto column = [&](int i) { return min(pass * pass_columns + i, staged.columns - 1); };
            halves[pass] = kept_shared(staged.halves(column(lane % 8 / 2)) + lane / 8 * 2 + lane % 2);
            scales[pass] = kept_shared(reinterpret_cast<const float4*>(staged.scales(column(lane % 4))));
        }
    }
};

/// For the eight groups of two tiles of one column. Lanes 8p to 8p + 7 bring pair p.
struct GroupCursor {
    const uint4* halves;
    const float2* scales;
    std::uint32_t brings_pair[4]; // 1 or 0: a product costs less than a choice, on the busier integer unit

    __device__ explicit GroupCursor(const StagedColumns& staged) {
        const int lane = lane_index();
        halves = kept_shared(&staged.half(0, lane % 8 * 2 + lane / 8 % 2));
        scales = kept_shared(reinterpret_cast<const float2*>(staged.scales(0)) + lane % 4);
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
            brings_pair[pair] = kept(lane / 8 == pair ? 1U : 0U);
        }
    }
};

} // namespace fuselab::engine::cuda
