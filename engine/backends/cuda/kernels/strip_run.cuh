// A dot warp's share of a run of strips, as the ring brings them.
//
// A strip has a part for each warp, which is every eighth pair of its tiles, and a partial sum for each part.
#pragma once

#include "engine/backends/cuda/kernels/strip_plan.cuh"

#include <utility>

namespace fuselab::engine::cuda {

/// A part's sums, from lanes 4r + q, which hold rows r and r + 8 of a column.
__device__ inline void store_partial(float* partials, int part, float2 rows) {
    reinterpret_cast<float2*>(partials)[part * row_pairs + lane_index() / 4] = rows;
}

/// Of all parts, for one row of the strip.
__device__ inline float sum_of_partials(const float* partials, int row) {
    const float* own = partials + row % row_pairs * 2 + row / row_pairs;
    float sums[4];
#pragma unroll
    for (int part = 0; part < dot_warps; ++part) {
        sums[part % 4] = part < 4 ? own[part * strip_rows] : sums[part % 4] + own[part * strip_rows];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <int Columns>
class StripRuns {
public:
    __device__ StripRuns(const StripPlan& plan, Ring& ring, const StagedColumns& staged, int warp)
        : plan_(plan), ring_(ring), staged_(staged), cursor_(staged), warp_(warp) {}

    /// A sweep that passes the end of a strip goes on in the next, so that no warp idles. Warps then read
    /// activations that others have staged.
    __device__ bool warps_change_parts() const {
        return plan_.tiles > sweep_tiles && plan_.tiles % sweep_tiles != 0;
    }

    /// Every warp lets go of every slot, whether or not it has a tile there.
    template <class Tile>
    __device__ __forceinline__ void multiply(int strips, float* partials) {
        if (plan_.has_whole_sweeps && 2 * warp_ < plan_.tiles) {
            multiply_sweeps<Tile>(strips, partials);
        } else {
            multiply_singly<Tile>(strips, partials);
        }
    }

private:
    /// Past the run's end a slot holds stale bytes. Their sums are never stored.
    template <class Tile>
    __device__ __forceinline__ void multiply_sweeps(int strips, float* partials) {
        using Sums = SweepSums<Tile, Columns>;
        constexpr int sweeps = slot_sweeps(Tile::Code::bits <= LowBit::most_bits);
        const int stride = plan_.sweep_length();
        const float* end = partials + strips * strip_floats();
        const auto own_tiles = [&](const std::byte* slot) {
            return reinterpret_cast<const Tile*>(slot) + 2 * warp_;
        };
        const Tile* tiles = own_tiles(ring_.front());
        unsigned places[sweeps + 1] = {2U * warp_}; // along their strips
        int left = strips * plan_.tiles;
        Sums sums;
#pragma unroll 1
        do {
            typename Sums::Products products[sweeps];
#pragma unroll
            for (int i = 0; i < sweeps; ++i) {
                places[i + 1] = min(places[i] + stride, places[i] + stride - plan_.tiles); // a remainder
                products[i] = Sums::multiply(tiles + i * stride, cursor_, places[i]);
            }
            ring_.pop();
            const bool is_filled = ring_.is_front_filled(); // adding hides its latency
            tiles = own_tiles(ring_.front_once_filled());
#pragma unroll
            for (int i = 0; i < sweeps; ++i) {
                sums.add(products[i]);
                if (places[i + 1] <= places[i] && partials != end) {
                    store(partials, places[i] / 2 % dot_warps, sums.rows());
                    partials += strip_floats();
                    sums = {};
                }
            }
            places[0] = places[sweeps];
            left -= sweeps * stride;
            if (!is_filled && left > 0) {
                ring_.front();
            }
        } while (left > 0);
    }

    template <class Tile>
    __device__ __forceinline__ void multiply_singly(int strips, float* partials) {
        const ColumnCursor columns = column_cursor();
        const auto* slot = reinterpret_cast<const Tile*>(ring_.front());
        int strip_start = 0; // counted from the slot's first tile
        const auto reach = [&](int tile) {
#pragma unroll 1
            while (strip_start + tile >= plan_.slot_tiles) {
                ring_.pop();
                slot = reinterpret_cast<const Tile*>(ring_.front());
                strip_start -= plan_.slot_tiles;
            }
        };
#pragma unroll 1
        do {
            TileSums<Tile> sums;
            TileSums<Tile> others; // even and odd tiles take turns at the two
#pragma unroll 1
            for (int tile = 2 * warp_; tile < plan_.tiles; tile += tile % 2 == 0 ? 1 : sweep_tiles - 1) {
                reach(tile);
                sums.add({slot[strip_start + tile], columns, tile});
                others = std::exchange(sums, others);
            }
            store(partials, warp_, sums.rows() + others.rows());
            partials += strip_floats();
            strip_start += plan_.tiles;
        } while (--strips > 0);
        reach(-1);
        ring_.pop();
    }

    __device__ ColumnCursor column_cursor() const {
        if constexpr (Columns == 1) {
            return ColumnCursor(staged_);
        } else {
            return cursor_;
        }
    }

    __device__ int strip_floats() const { return staged_.columns * partial_floats; }

    __device__ void store(float* partials, int part, float2 rows) const {
        if (const int column = Columns == 1 ? 0 : lane_index() % 4; column < staged_.columns) {
            store_partial(partials + column * partial_floats, part, rows);
        }
    }

    const StripPlan& plan_;
    Ring& ring_;
    const StagedColumns& staged_;
    std::conditional_t<Columns == 1, GroupCursor, ColumnCursor> cursor_;
    int warp_;
};

} // namespace fuselab::engine::cuda
