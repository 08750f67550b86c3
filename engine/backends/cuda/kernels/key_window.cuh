// One warp's share of decoding attention: up to eight query heads against 16 keys at a time, which go from
// the cache straight into tensor-core fragments.
//
// A dot product may take a head's values in any order, so a lane loads 16 adjacent bytes and the query is
// laid out to match. Lane 4n + q scores head n against keys 2q, 2q + 1, 2q + 8 and 2q + 9. Values are weighed
// transposed, with heads as the eight columns, which halves the registers that the sums need.
#pragma once

#include "engine/backends/cuda/kernels/attention.cuh"

namespace fuselab::engine::cuda {

inline constexpr int window_keys = 16;
inline constexpr int window_heads = 8;

/// How many of a head's values a warp has the registers to weigh. A wider head is weighed in parts.
__host__ __device__ constexpr int part_width_of(int head_width) {
    return head_width < 128 ? head_width : 128;
}

/// The state of a softmax over some of the keys, for one part of each head.
template <int PartWidth>
struct PartialAttention {
    alignas(16) float sums[window_heads][PartWidth + 4]; // padded to spread heads over the banks
    float largest[window_heads];
    float totals[window_heads];
};

template <int HeadWidth, class Cache>
class KeyWindow {
public:
    static constexpr int part_width = part_width_of(HeadWidth);

    /// Loads those of the 16 keys from `first` that `row_of` maps to a row, and leaves the others as they
    /// are.
    template <class RowOf>
    __device__ void load_keys(CacheRows cache, int head_start, int first, RowOf row_of) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            if (const int row = row_of(first + lane_index() / 4 + 8 * side); row >= 0) {
                Cache::fetch_quarter(cache, row, head_start, lane_index() % 4, keys_[side]);
            }
        }
    }

    template <class RowOf>
    __device__ void load_values(CacheRows cache, int part_start, int first, RowOf row_of) {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            if (const int row = row_of(first + own_key(k)); row >= 0) {
#pragma unroll
                for (int i = 0; i < value_pieces; ++i) {
                    values_[k][i] = Cache::fetch(cache, row, part_start + 64 * i + 8 * (lane_index() / 4));
                }
            }
        }
    }

    /// `query` has the heads' values as f16. Of the 16 keys the first `visible` count.
    __device__ void score(const uint4 (&query)[window_heads][HeadWidth / 8 + 4], int visible,
                          float log2_scale) {
        float products[2][4] = {};
#pragma unroll
        for (int i = 0; i < key_pieces; ++i) {
            const uint4 q =
                query[lane_index() / 4][Cache::template piece_in_head<key_pieces>(lane_index() % 4, i)];
#pragma unroll
            for (int side = 0; side < 2; ++side) {
                const uint4 key = Cache::decode(keys_[side][i]);
                multiply_add(products[side], {q.x, 0, q.y, 0}, key.x, key.y);
                multiply_add(products[side], {q.z, 0, q.w, 0}, key.z, key.w);
            }
        }
        float scores[4];
        float largest = largest_;
#pragma unroll
        for (int k = 0; k < 4; ++k) {
            scores[k] = own_key(k) < visible ? products[k / 2][k % 2] * log2_scale : -INFINITY;
            largest = fmaxf(largest, scores[k]);
        }
        largest = warp_max<4>(largest);
        rescale_ = power_of_two(largest_ - largest);
        largest_ = largest;
        total_ *= rescale_;
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const float even = power_of_two(scores[2 * side] - largest);
            const float odd = power_of_two(scores[2 * side + 1] - largest);
            total_ += even + odd;
            weights_[side] = pack_halves(even, odd);
        }
    }

    __device__ void weigh() {
        // The sums of this lane belong to heads 2q and 2q + 1, which other lanes scored.
        const float rescales[2] = {__shfl_sync(whole_warp, rescale_, 8 * (lane_index() % 4)),
                                   __shfl_sync(whole_warp, rescale_, 8 * (lane_index() % 4) + 4)};
#pragma unroll
        for (int pair = 0; pair < part_width / 16; ++pair) {
            const auto word = [&](int k) {
                const uint4 eight = Cache::decode(values_[k][pair / 4]);
                return pair % 4 == 0 ? eight.x : pair % 4 == 1 ? eight.y : pair % 4 == 2 ? eight.z : eight.w;
            };
            const FragmentA values = {
                __byte_perm(word(0), word(1), 0x5410), __byte_perm(word(0), word(1), 0x7632),
                __byte_perm(word(2), word(3), 0x5410), __byte_perm(word(2), word(3), 0x7632)};
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                sums_[pair][i] *= rescales[i % 2];
            }
            multiply_add(sums_[pair], values, weights_[0], weights_[1]);
        }
    }

    __device__ void store(PartialAttention<part_width>& partial, int heads) const {
        const float total = warp_sum<4>(total_);
        if (lane_index() % 4 == 0) {
            partial.largest[lane_index() / 4] = largest_;
            partial.totals[lane_index() / 4] = total;
        }
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
            const int head = 2 * (lane_index() % 4) + odd;
#pragma unroll
            for (int pair = 0; pair < part_width / 16 && head < heads; pair += 2) {
                const int index = 64 * (pair / 4) + 8 * (lane_index() / 4) + 2 * (pair % 4);
                *reinterpret_cast<float4*>(&partial.sums[head][index]) = {
                    sums_[pair][odd], sums_[pair][odd + 2], sums_[pair + 1][odd], sums_[pair + 1][odd + 2]};
            }
        }
    }

private:
    static constexpr int key_pieces = HeadWidth / 32;
    static constexpr int value_pieces = part_width / 64;

    __device__ static int own_key(int k) { return 2 * (lane_index() % 4) + k % 2 + 8 * (k / 2); }

    // As stored, so that nothing waits for a load before the values are used.
    typename Cache::Piece keys_[2][key_pieces] = {};
    typename Cache::Piece values_[4][value_pieces] = {};
    float sums_[part_width / 16][4] = {};
    std::uint32_t weights_[2] = {};
    float largest_ = no_score;
    float total_ = 0;
    float rescale_ = 1;
};

} // namespace fuselab::engine::cuda
