// Attention for many tokens. The query heads that share a KV head are laid end to end, token by token; a
// block takes 64 of those rows and a warp 16. The block walks the cache 32 or 64 keys at a time through
// shared memory, fetching the values while it scores the keys and the next keys while it weighs the values.
#include "engine/backends/cuda/kernels/attention.cuh"
#include "engine/backends/cuda/kernels/butterflies.cuh"

namespace fuselab::engine::cuda {
namespace {

constexpr int query_warps = 4;
constexpr int block_queries = query_warps * 16;

/// The widest heads leave registers for fewer scores.
template <int HeadWidth>
constexpr int keys_per_step = HeadWidth > 128 ? 32 : 64;

struct PrefillArguments {
    AttentionShape shape;
    const float* query;
};

/// Lines are 16 bytes longer than a head, which spreads a column over the banks.
template <int HeadWidth>
using KeyLines = uint4[keys_per_step<HeadWidth>][HeadWidth / 8 + 1];

/// Keys past `last` repeat it: they are masked, but must be finite.
template <int HeadWidth, class Cache>
__device__ void fetch_lines(KeyLines<HeadWidth>& lines, CacheRows cache, int kv_head, int first, int last) {
    constexpr int pieces = HeadWidth / 8;
    constexpr int lines_at_once = query_warps * warp_threads / pieces;
    const int piece = threadIdx.x % pieces;
#pragma unroll
    for (int i = 0; i < keys_per_step<HeadWidth>; i += lines_at_once) {
        const int line = i + threadIdx.x / pieces;
        const int key = min(first + line, last);
        if constexpr (std::is_same_v<Cache, CacheF16>) {
            copy_16_bytes(&lines[line][piece], Cache::at(cache, key, kv_head * HeadWidth + 8 * piece));
        } else {
            lines[line][piece] = Cache::decode(Cache::fetch(cache, key, kv_head * HeadWidth + 8 * piece));
        }
    }
}

/// One warp's 16 queries. Lane 4r + q has rows r and r + 8, its "sides".
template <int HeadWidth>
class QueryRows {
public:
    static constexpr int step_keys = keys_per_step<HeadWidth>;

    __device__ QueryRows(const PrefillArguments& arguments, int kv_head, int first_row, int position) {
        const AttentionShape& shape = arguments.shape;
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const int row = first_row + lane_index() / 4 + 8 * side;
            const int token = min(row / shape.group, shape.tokens - 1);
            const std::size_t start =
                shape.head_index(token, kv_head, row % shape.group) * HeadWidth + 2 * (lane_index() % 4);
            starts_[side] = row < shape.tokens * shape.group ? static_cast<int>(start) : -1;
            last_keys_[side] = position + token;
#pragma unroll
            for (int run = 0; run < HeadWidth / 8; ++run) {
                const float2 pair = *reinterpret_cast<const float2*>(arguments.query + start + 8 * run);
                query_[run / 2][side + 2 * (run % 2)] = pack_halves(pair.x, pair.y);
            }
        }
    }

    /// Leaves the keys' weights in `weights_`, and rescales what has been summed so far.
    __device__ void score(const KeyLines<HeadWidth>& keys, int first_key, float log2_scale) {
        float scores[step_keys / 8][4] = {};
#pragma unroll
        for (int step = 0; step < HeadWidth / 16; step += 2) {
#pragma unroll
            for (int run = 0; run < step_keys / 8; ++run) {
                const uint4 b = load_matrices(&keys[8 * run + lane_index() % 8][2 * step + lane_index() / 8]);
                multiply_add(scores[run], query_[step], b.x, b.y);
                multiply_add(scores[run], query_[step + 1], b.z, b.w);
            }
        }
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            soften(scores, side, last_keys_[side] - first_key - 2 * (lane_index() % 4), log2_scale);
        }
    }

    __device__ void weigh(const KeyLines<HeadWidth>& values) {
#pragma unroll
        for (int step = 0; step < step_keys / 16; ++step) {
#pragma unroll
            for (int run = 0; run < HeadWidth / 8; run += 2) {
                const uint4 b =
                    load_matrices<true>(&values[16 * step + lane_index() % 16][run + lane_index() / 16]);
                multiply_add(sums_[run], weights_[step], b.x, b.y);
                multiply_add(sums_[run + 1], weights_[step], b.z, b.w);
            }
        }
    }

    __device__ void store(const AttentionShape& shape) {
        float scale = 1;
        if (shape.output_mixing > 1) {
            mix(shape.output_mixing);
            scale = mixing_scale(shape.output_mixing);
        }
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const float inverse = scale / warp_sum<4>(totals_[side]);
            if (starts_[side] < 0) {
                continue;
            }
            float2 pairs[HeadWidth / 8];
#pragma unroll
            for (int run = 0; run < HeadWidth / 8; ++run) {
                pairs[run] = {sums_[run][2 * side] * inverse, sums_[run][2 * side + 1] * inverse};
            }
            if (shape.gate != nullptr) {
#pragma unroll
                for (int run = 0; run < HeadWidth / 8; ++run) {
                    const float2 gate =
                        *reinterpret_cast<const float2*>(shape.gate + starts_[side] + 8 * run);
                    pairs[run] = {__fdividef(pairs[run].x, 1.0F + __expf(-gate.x)),
                                  __fdividef(pairs[run].y, 1.0F + __expf(-gate.y))};
                }
            }
            store_pairs(shape.output, starts_[side], pairs);
        }
    }

private:
    /// The output is f32 or f16.
    __device__ static void store_pairs(const OutputRows& output, int start,
                                       const float2 (&pairs)[HeadWidth / 8]) {
        if (output.type == DataType::f32) {
#pragma unroll
            for (int run = 0; run < HeadWidth / 8; ++run) {
                *reinterpret_cast<float2*>(output.floats() + start + 8 * run) = pairs[run];
            }
            return;
        }
        const int token = start / output.width;
        const int first_panel = start % output.width / panel_values;
#pragma unroll
        for (int run = 0; run < HeadWidth / 8; ++run) {
            std::byte* piece = output.piece(token, first_panel + run / line_pieces, run % line_pieces);
            reinterpret_cast<std::uint32_t*>(piece)[lane_index() % 4] =
                pack_halves(pairs[run].x, pairs[run].y);
        }
    }

    static_assert(max_output_mixing == 8 << 4);

    /// A row's values lie in pairs, the pairs of a run in four lanes, and the runs in each lane's registers.
    __device__ void mix(int span) {
#pragma unroll
        for (float (&run)[4] : sums_) {
            butterfly(run[0], run[1]);
            butterfly(run[2], run[3]);
        }
#pragma unroll 1
        for (int distance = 1; distance < 4 && 2 * distance < span; distance *= 2) {
#pragma unroll
            for (int i = 0; i < HeadWidth / 2; ++i) {
                butterfly_across(sums_[i / 4][i % 4], distance);
            }
        }
#pragma unroll
        for (int stage = 0; stage < (HeadWidth > 64 ? 4 : 3); ++stage) {
            if (8 << stage < span) {
#pragma unroll
                for (int i = 0; i < HeadWidth / 2; ++i) {
                    if ((i / 4 >> stage & 1) == 0) {
                        butterfly(sums_[i / 4][i % 4], sums_[i / 4 | 1 << stage][i % 4]);
                    }
                }
            }
        }
    }

    /// `visible` is the last key that this side may see, counted from this lane's first.
    __device__ void soften(float (&scores)[step_keys / 8][4], int side, int visible, float log2_scale) {
        float largest = largest_[side];
#pragma unroll
        for (int i = 0; i < step_keys / 4; ++i) {
            float& score = scores[i / 2][2 * side + i % 2];
            score = 8 * (i / 2) + i % 2 <= visible ? score * log2_scale : -INFINITY;
            largest = fmaxf(largest, score);
        }
        largest = warp_max<4>(largest);
        const float rescale = power_of_two(largest_[side] - largest);
        largest_[side] = largest;
        totals_[side] *= rescale;
#pragma unroll
        for (int run = 0; run < step_keys / 8; ++run) {
            const float even = power_of_two(scores[run][2 * side] - largest);
            const float odd = power_of_two(scores[run][2 * side + 1] - largest);
            totals_[side] += even + odd;
            weights_[run / 2][side + 2 * (run % 2)] = pack_halves(even, odd);
        }
#pragma unroll
        for (float (&run)[4] : sums_) {
            run[2 * side] *= rescale;
            run[2 * side + 1] *= rescale;
        }
    }

    FragmentA query_[HeadWidth / 16];
    FragmentA weights_[step_keys / 16];
    float sums_[HeadWidth / 8][4] = {};
    float largest_[2] = {no_score, no_score};
    float totals_[2] = {};
    int last_keys_[2];
    int starts_[2]; // in the output; -1 past its end
};

template <int HeadWidth, class Cache>
__global__ void __launch_bounds__(query_warps* warp_threads, 2)
    flash_attention(const __grid_constant__ PrefillArguments arguments) {
    __shared__ KeyLines<HeadWidth> keys;
    __shared__ KeyLines<HeadWidth> values;
    const AttentionShape& shape = arguments.shape;
    constexpr int step_keys = keys_per_step<HeadWidth>;
    const int kv_head = blockIdx.x;
    const int first_row = (gridDim.y - 1 - blockIdx.y) * block_queries; // the longest rows start first
    const int position = *shape.position;
    const int last_key = position + min((first_row + block_queries - 1) / shape.group, shape.tokens - 1);
    take_turn();

    fetch_lines<HeadWidth, Cache>(keys, shape.keys, kv_head, 0, last_key);
    QueryRows<HeadWidth> rows(arguments, kv_head, first_row + 16 * warp_index(), position);
    for (int first = 0; first <= last_key; first += step_keys) {
        await_copies();
        __syncthreads();
        fetch_lines<HeadWidth, Cache>(values, shape.values, kv_head, first, last_key);
        rows.score(keys, first, shape.log2_scale);
        await_copies();
        __syncthreads();
        if (first + step_keys <= last_key) {
            fetch_lines<HeadWidth, Cache>(keys, shape.keys, kv_head, first + step_keys, last_key);
        }
        rows.weigh(values);
    }
    rows.store(shape);
}

} // namespace

Launch prefill_attention(const Site& site, const Attention& op, const AttentionShape& shape) {
    const PrefillArguments arguments{shape, site.at(std::get<TensorId>(op.query))};
    const Grid grid{{shape.kv_heads, ceil_div(shape.tokens * shape.group, block_queries)},
                    query_warps * warp_threads};
    return with_head_and_cache(site, op, [&]<int HeadWidth, class Cache>() {
        return make_launch(flash_attention<HeadWidth, Cache>, grid, arguments);
    });
}

} // namespace fuselab::engine::cuda
