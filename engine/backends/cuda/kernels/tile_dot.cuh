// The products of tiles of weights with a few columns of activations. Every member is called by a whole warp.
//
// One instruction multiplies a group of all 16 rows by eight columns. For several tokens those are four
// tokens by two adjacent groups, and the half of the results that met the wrong group is dropped. So four
// tokens cost what two do. Every form keeps four sums for each row and token, for the two pairs of groups of
// even and of odd tiles, and adds those up in one order. So a token's bits never depend on how many others
// there are.
#pragma once

#include "engine/backends/cuda/kernels/pair_dot.cuh"
#include "engine/backends/cuda/kernels/staged_columns.cuh"
#include "engine/backends/cuda/kernels/tensor_cores.cuh"

namespace fuselab::engine::cuda {

__device__ inline float2 operator+(float2 a, float2 b) {
    return {a.x + b.x, a.y + b.y};
}

/// The sums over some tiles of one strip.
template <class Tile>
class TileSums {
public:
    struct Products {
        PairProducts<Tile> pairs[2];
        typename Tile::Factors factors;
        float4 scales;

        Products() = default;

        /// `index` is the tile's place along the columns.
        __device__ Products(const Tile& tile, const ColumnCursor& columns, int index) {
            const typename Tile::Share share = tile.share();
            factors = share.factors;
            const uint4 x = load_matrices(columns.halves + index * 2 * tile_groups);
            scales = columns.scales[index];
#pragma unroll
            for (int pair = 0; pair < 2; ++pair) {
                const uint2 halves = pair == 0 ? uint2{x.x, x.y} : uint2{x.z, x.w};
                pairs[pair] = PairProducts<Tile>::of_zeros(pair, halves);
                pairs[pair].add(share.codes, pair, halves);
            }
        }
    };

    __device__ void add(const Products& products) {
        const float4 scales = products.scales;
        sums_[0].add(products.pairs[0], products.factors, 0, {scales.x, scales.y});
        sums_[1].add(products.pairs[1], products.factors, 1, {scales.z, scales.w});
    }

    /// Lane 4r + q gets rows r and r + 8 of column q.
    __device__ float2 rows() const { return sums_[0].rows(0) + sums_[1].rows(1); }

private:
    PairSum<Tile> sums_[2];
};

/// The sums over a warp's two adjacent tiles of each sweep, for up to `Columns` columns.
template <class Tile, int Columns>
class SweepSums {
    static_assert(Columns == max_block_columns);
    using Sums = TileSums<Tile>;

public:
    struct Products {
        typename Sums::Products first;
        typename Sums::Products second;
    };

    __device__ static Products multiply(const Tile* tiles, const ColumnCursor& columns, int index) {
        return {{tiles[0], columns, index}, {tiles[1], columns, index + 1}};
    }

    __device__ void add(const Products& products) {
        first_.add(products.first);
        second_.add(products.second);
    }

    /// Lane 4r + q gets rows r and r + 8 of column q.
    __device__ float2 rows() const { return first_.rows() + second_.rows(); }

private:
    Sums first_;
    Sums second_;
};

/// One token would leave six of an instruction's eight columns idle. Here they are the two tiles' eight
/// groups, and each instruction sees all but its own pair of them as zeros. So the products gather in one set
/// of registers, where lane 4r + q finds those of pair q alone, and has a quarter of the scaling to do.
template <class Tile>
class SweepSums<Tile, 1> {
public:
    struct Products {
        PairProducts<Tile> pair;
        typename Tile::Factors factors;
        float2 scales;
    };

    __device__ static Products multiply(const Tile* tiles, const GroupCursor& groups, int index) {
        const uint2 halves = load_two_matrices(groups.halves + index * 2 * tile_groups);
        const typename Tile::Codes codes[2] = {tiles[0].codes.load(lane_index()),
                                               tiles[1].codes.load(lane_index())};
        Products own{
            {}, tiles[lane_index() / 2 % 2].factors.load(lane_index() / 4), groups.scales[2 * index]};
        own.factors.bring_forward(own_pair());
        const auto zeros = PairProducts<Tile>::of_zeros(0, halves);
#pragma unroll
        for (int pair = 0; pair < 4; ++pair) {
            const std::uint32_t one = groups.brings_pair[pair];
            own.pair.add(codes[pair / 2], pair % 2, {halves.x * one, halves.y * one});
        }
        own.pair.add_zeros(zeros, 1 + own_pair() * (PairSum<Tile>::second_pair_factor - 1));
        return own;
    }

    __device__ void add(const Products& own) { sum_.add(own.pair, own.factors, 0, own.scales); }

    /// Lanes 4r to 4r + 3 get rows r and r + 8.
    __device__ float2 rows() const {
        float2 rows = sum_.rows(own_pair());
#pragma unroll
        for (int distance = 1; distance <= 2; distance *= 2) {
            rows = rows + float2{__shfl_xor_sync(whole_warp, rows.x, distance),
                                 __shfl_xor_sync(whole_warp, rows.y, distance)};
        }
        return rows;
    }

private:
    __device__ static int own_pair() { return lane_index() % 2; }

    PairSum<Tile> sum_;
};

} // namespace fuselab::engine::cuda
