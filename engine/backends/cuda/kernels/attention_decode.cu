// Attention for a few tokens, where latency is everything. A block serves one token's query heads of one KV
// head, eight at most, and 128 of each head's outputs. A long cache is dealt out to several such blocks, 128
// keys at a time, and the last to finish merges their results. The grid is fixed by the cache's capacity, so
// one CUDA graph serves every position.
//
// The first keys are in registers before the kernels ahead have finished. In the fused form the block also
// rotates the new token, and takes its key and value from shared memory, so that they make no trip through
// the cache.
#include "engine/backends/cuda/kernels/butterflies.cuh"
#include "engine/backends/cuda/kernels/key_window.cuh"
#include "engine/backends/cuda/kernels/rotation.cuh"
#include "engine/graph/functions.hpp"

#include <algorithm>

namespace fuselab::engine::cuda {

// The query arrives rotated, or the kernel rotates and stores the new token first.
struct Rotated {};
struct RopeAndStore {};

namespace {

constexpr int key_warps = 8;
constexpr int round_keys = key_warps * window_keys;
constexpr int max_splits = 16;
constexpr int few_heads = window_heads / 2;

/// The most blocks that share out one token's keys.
constexpr int max_split_blocks = 2 * arrival_counters / max_decode_tokens;

/// A merge between blocks costs more than a second round.
constexpr int unsplit_keys = 2 * round_keys;

struct DecodeArguments {
    AttentionShape shape;
    int block_heads;
    Heads query;
    Heads key; // this and the next four are for the fused form
    const float* value;
    RotationArguments rotation;
    int key_mixing;
    int value_mixing;
    std::byte* workspace;
    int* arrivals;
};

template <int HeadWidth>
struct DecodeShared {
    uint4 query[window_heads][HeadWidth / 8 + 4];
    uint4 new_key[HeadWidth / 8]; // a cache of one row and one head
    uint4 new_value[HeadWidth / 8];
    Quad gate[key_warps * warp_threads];
    union {
        alignas(16) float fresh[window_heads + 2][HeadWidth]; // the new token's queries, key and value
        PartialAttention<part_width_of(HeadWidth)> warps[key_warps];
    };
};

/// Four values of one head, merged over some partial results.
struct Merged {
    float4 sums = {};
    float largest = no_score;
    float total = 0;
};

template <int MostParts, int PartWidth>
__device__ Merged merge(const PartialAttention<PartWidth>* parts, int count, int head, int index) {
    Merged merged;
#pragma unroll
    for (int i = 0; i < MostParts; ++i) {
        merged.largest = fmaxf(merged.largest, parts[min(i, count - 1)].largest[head]);
    }
#pragma unroll
    for (int i = 0; i < MostParts; ++i) {
        const PartialAttention<PartWidth>& part = parts[min(i, count - 1)];
        const float4 sums = *reinterpret_cast<const float4*>(&part.sums[head][index]);
        const float weight = i < count ? power_of_two(part.largest[head] - merged.largest) : 0.0F;
        merged.total = fmaf(weight, part.totals[head], merged.total);
        merged.sums = {fmaf(weight, sums.x, merged.sums.x), fmaf(weight, sums.y, merged.sums.y),
                       fmaf(weight, sums.z, merged.sums.z), fmaf(weight, sums.w, merged.sums.w)};
    }
    return merged;
}

template <int HeadWidth, class Cache, class Prologue>
class DecodeBlock {
public:
    __device__ DecodeBlock(const DecodeArguments& arguments, DecodeShared<HeadWidth>& shared)
        : arguments_(arguments),
          shape_(arguments.shape),
          shared_(shared),
          warp_(warp_index()),
          part_start_(blockIdx.x % parts * part_width),
          kv_head_(blockIdx.x / parts % shape_.kv_heads),
          first_member_(blockIdx.x / parts / shape_.kv_heads * arguments.block_heads),
          heads_(min(arguments.block_heads, shape_.group - first_member_)),
          position_(*shape_.position),
          keys_(position_ + blockIdx.y + 1),
          splits_(keys_ <= unsplit_keys ? 1 : min(static_cast<int>(gridDim.z), ceil_div(keys_, round_keys))) {
    }

    __device__ void run() {
        if (static_cast<int>(blockIdx.z) >= splits_) {
            return; // the first split is always in use, and awaits for the grid
        }
        const bool has_keys = warp_ < key_warps; // any other is there for the new token alone
        int first = has_keys ? blockIdx.z * round_keys + warp_ * window_keys : keys_;
        load_keys(first, position_);
        load_values(first, position_);
        if constexpr (fused) {
            rotate_and_store();
        } else {
            await_projections();
            load_keys(first, keys_, position_);
            load_values(first, keys_, position_);
            if (warp_ < heads_) {
                stage_query(arguments_.query.values + head_start(warp_));
            }
        }
        __syncthreads();

        for (; first < keys_; first += splits_ * round_keys) {
            const int next = first + splits_ * round_keys;
            if (fused && first + window_keys > position_) {
                take_new_token(first);
            }
            window_.score(shared_.query, keys_ - first, shape_.log2_scale);
            load_keys(next, fused ? position_ : keys_);
            window_.weigh();
            load_values(next, fused ? position_ : keys_);
        }
        if (has_keys) {
            window_.store(shared_.warps[warp_], heads_);
        }
        __syncthreads();
        finish();
    }

private:
    static constexpr bool fused = std::is_same_v<Prologue, RopeAndStore>;
    static constexpr int part_width = part_width_of(HeadWidth);
    static constexpr int parts = HeadWidth / part_width;

    // A thread finishes four values of the output.

    __device__ static int own_head() { return threadIdx.x / (part_width / 4); }
    __device__ static int own_index() { return threadIdx.x % (part_width / 4) * 4; }
    __device__ std::size_t own_output() const { return head_start(own_head()) + part_start_ + own_index(); }

    __device__ void await_projections() const {
        await_predecessors();
        if (shape_.gate != nullptr && own_head() < heads_) {
            copy_16_bytes(&shared_.gate[threadIdx.x], shape_.gate + own_output());
        }
    }

    __device__ std::size_t head_start(int head) const {
        return shape_.head_index(blockIdx.y, kv_head_, first_member_ + head) * HeadWidth;
    }

    // These load the window's rows that lie in [begin, end).

    __device__ void load_keys(int first, int end, int begin = 0) {
        window_.load_keys(shape_.keys, kv_head_ * HeadWidth, first,
                          [=](int key) { return begin <= key && key < end ? key : -1; });
    }

    __device__ void load_values(int first, int end, int begin = 0) {
        window_.load_values(shape_.values, kv_head_ * HeadWidth + part_start_, first,
                            [=](int key) { return begin <= key && key < end ? key : -1; });
    }

    __device__ static CacheRows one_head(uint4* memory) {
        return {reinterpret_cast<std::byte*>(memory), HeadWidth, 0};
    }

    __device__ void take_new_token(int first) {
        const auto row_of = [&](int key) { return key == position_ ? 0 : -1; };
        window_.load_keys(one_head(shared_.new_key), 0, first, row_of);
        window_.load_values(one_head(shared_.new_value), part_start_, first, row_of);
    }

    /// Lines of absent heads keep old bytes, which reach only results that are never stored.
    __device__ void stage_query(const float* head) {
#pragma unroll
        for (int i = 0; i < HeadWidth / 2; i += warp_threads) {
            const float2 pair = reinterpret_cast<const float2*>(head)[i + lane_index()];
            reinterpret_cast<std::uint32_t*>(shared_.query[warp_])[i + lane_index()] =
                pack_halves(pair.x, pair.y);
        }
    }

    /// A warp for each query head, then one for the key and one for the value.
    __device__ void rotate_and_store() {
        const bool is_query = warp_ < heads_;
        const bool is_key = warp_ == heads_;
        if (warp_ > heads_ + 1) {
            await_projections();
            return;
        }
        float* fresh = shared_.fresh[warp_];
        const float* unmixed = fresh;
        if (is_query || is_key) {
            const Heads& heads = is_query ? arguments_.query : arguments_.key;
            const float* source = heads.values + (is_query ? head_start(warp_) : kv_head_ * HeadWidth);
            const HeadRotation<HeadWidth> rotation(arguments_.rotation, position_);
            const auto weight = rotation.weight_of(heads);
            await_projections();
            rotation.store_rotated(rotation.normalised(rotation.load(source, heads), heads, weight), fresh);
        } else {
            unmixed = arguments_.value + kv_head_ * HeadWidth;
            await_projections();
        }
        mix_head(unmixed, fresh, HeadWidth,
                 is_query || is_key ? arguments_.key_mixing : arguments_.value_mixing);
        if (is_query) {
            stage_query(fresh);
        } else {
            store_head(fresh, is_key ? shared_.new_key : shared_.new_value,
                       is_key ? shape_.keys : shape_.values);
        }
    }

    __device__ void store_head(const float* head, uint4* copy, CacheRows cache) const {
        encode_head<Cache>(head, HeadWidth, [&](int index, const auto& coded) {
            Cache::store(one_head(copy), 0, index, coded);
            if (blockIdx.z == 0 && first_member_ == 0 && part_start_ == 0) {
                Cache::store(cache, position_, kv_head_ * HeadWidth + index, coded);
            }
        });
    }

    __device__ void finish() {
        const int head = own_head();
        const int index = own_index();
        const bool active = head < heads_;
        Merged merged = active ? merge<key_warps>(shared_.warps, key_warps, head, index) : Merged{};
        await_copies();
        if (splits_ > 1) {
            const int team = blockIdx.y * gridDim.x + blockIdx.x;
            auto* shares =
                reinterpret_cast<PartialAttention<part_width>*>(arguments_.workspace) + team * gridDim.z;
            if (active) {
                *reinterpret_cast<float4*>(&shares[blockIdx.z].sums[head][index]) = merged.sums;
            }
            if (active && index == 0) {
                shares[blockIdx.z].largest[head] = merged.largest;
                shares[blockIdx.z].totals[head] = merged.total;
            }
            if (!arrives_last(arguments_.arrivals[team], splits_)) {
                return;
            }
            merged = active ? merge<max_splits>(shares, splits_, head, index) : Merged{};
        }
        Quad result =
            scaled({{merged.sums.x, merged.sums.y, merged.sums.z, merged.sums.w}}, 1.0F / merged.total);
        if (shape_.output_mixing > 1) {
            mix_in_warp(result, shape_.output_mixing);
            result = scaled(result, mixing_scale(shape_.output_mixing));
        }
        if (active && shape_.gate != nullptr) {
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                result.values[i] *= sigmoid(shared_.gate[threadIdx.x][i]);
            }
        }
        const int token = blockIdx.y;
        shape_.output.store(token, static_cast<int>(own_output()) - token * shape_.output.width, result,
                            active);
    }

    const DecodeArguments& arguments_;
    const AttentionShape& shape_;
    DecodeShared<HeadWidth>& shared_;
    KeyWindow<HeadWidth, Cache> window_;
    int warp_;
    int part_start_; // within a head
    int kv_head_;
    int first_member_; // of the KV head's group of query heads
    int heads_;
    int position_;
    int keys_; // that this token sees
    int splits_;
};

/// As many registers as ten warps can have.
template <int HeadWidth, class Cache, class Prologue>
__global__ void __maxnreg__(168) flash_attention_vec(const __grid_constant__ DecodeArguments arguments) {
    __shared__ DecodeShared<HeadWidth> shared;
    admit_successor();
    DecodeBlock<HeadWidth, Cache, Prologue>(arguments, shared).run();
}

/// For each token. It does not depend on their number, so neither do a token's bits.
struct DecodePlan {
    int block_heads;
    int teams;
    int splits;
};

DecodePlan plan_decode(const Site& site, const Attention& op) {
    const auto head_width = static_cast<int>(op.head_width);
    const HeadCounts counts = HeadCounts::of(site, op);
    const auto teams_with = [&](int heads) {
        return counts.kv_heads * ceil_div(counts.group, heads) * (head_width / part_width_of(head_width));
    };
    const int capacity = site.rows(op.cache.keys);
    const int blocks = std::min(site.card.multiprocessors, max_split_blocks);
    const int most_splits =
        capacity <= unsplit_keys ? 1 : std::min(max_splits, ceil_div(capacity, round_keys));
    // Fewer heads finish sooner, but their blocks read the same keys: that pays only while the cache is
    // short.
    const int most_heads = teams_with(few_heads) * most_splits <= blocks / 4 ? few_heads : window_heads;
    const int block_heads = ceil_div(counts.group, ceil_div(counts.group, most_heads));
    const int teams = teams_with(block_heads);
    return {block_heads, teams, std::clamp(blocks / teams, 1, most_splits)};
}

} // namespace

int decode_teams(const Site& site, const Attention& op) {
    return plan_decode(site, op).teams;
}

std::size_t workspace_bytes(const Graph& graph, const Attention& op) {
    const std::int64_t tokens = graph[op.output].rows;
    const bool splits = tokens <= max_decode_tokens && graph[op.cache.keys].rows > unsplit_keys;
    return splits ? tokens * max_split_blocks * sizeof(PartialAttention<part_width_of(max_head_width)>) : 0;
}

Launch decode_attention(const Site& site, const Attention& op, const AttentionShape& shape) {
    DecodeArguments arguments{.shape = shape, .workspace = site.workspace, .arrivals = site.arrivals};
    const auto* projections = std::get_if<Projections>(&op.query);
    if (projections != nullptr) {
        arguments.query = Heads::of(site, projections->query, projections->query_norm);
        arguments.key = Heads::of(site, projections->key, projections->key_norm);
        arguments.value = site.at(projections->value);
        arguments.rotation = RotationArguments::of(site, projections->rotation);
        arguments.key_mixing = static_cast<int>(projections->key_mixing);
        arguments.value_mixing = static_cast<int>(projections->value_mixing);
    } else {
        arguments.query = Heads::of(site, std::get<TensorId>(op.query), std::nullopt);
    }

    const DecodePlan plan = plan_decode(site, op);
    arguments.block_heads = plan.block_heads;
    const int prologue_warps = projections != nullptr ? arguments.block_heads + 2 : 0;
    // Blocks start in order, so those of splits that may have no keys come last.
    const Grid grid{{plan.teams, shape.tokens, plan.splits},
                    std::max(key_warps, prologue_warps) * warp_threads};
    Launch launch = with_head_and_cache(site, op, [&]<int HeadWidth, class Cache>() {
        return projections != nullptr
                   ? make_launch(flash_attention_vec<HeadWidth, Cache, RopeAndStore>, grid, arguments)
                   : make_launch(flash_attention_vec<HeadWidth, Cache, Rotated>, grid, arguments);
    });
    launch.leaves_no_room = true;
    return launch;
}

} // namespace fuselab::engine::cuda
