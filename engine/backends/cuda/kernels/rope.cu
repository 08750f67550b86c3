// Rotation and the write to the KV cache, apart and fused. A block takes one token, and its warps take heads
// in turn. In place: see HeadRotation::store_rotated.
#include "engine/backends/cuda/kernels/butterflies.cuh"
#include "engine/backends/cuda/kernels/kv_cache.cuh"
#include "engine/backends/cuda/kernels/rotation.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

constexpr int head_warps = 8;

using AnyRotation = HeadRotation<max_head_width>;

/// Heads are spread over several blocks only while there are too few tokens to fill the card.
Grid heads_grid(const Site& site, int tokens, int heads) {
    const int blocks_per_token =
        std::clamp(8 * site.card.multiprocessors / tokens, 1, ceil_div(heads, head_warps));
    return {{tokens, blocks_per_token}, head_warps * warp_threads};
}

template <class Action>
__device__ void for_each_head(int heads, Action&& action) {
    for (int head = blockIdx.y * head_warps + warp_index(); head < heads; head += gridDim.y * head_warps) {
        action(head);
    }
}

__device__ void rotate_head(const AnyRotation& rotation, const Heads& heads, int index, float* output) {
    const float* source = heads.values + static_cast<std::size_t>(blockIdx.x) * heads.width + index;
    const AnyRotation::Head weight = rotation.weight_of(heads);
    rotation.store_rotated(rotation.normalised(rotation.load(source, heads), heads, weight), output);
}

struct RopeArguments {
    RotationArguments rotation;
    Heads input;
    float* output;
};

__global__ void rope_f32(const __grid_constant__ RopeArguments arguments) {
    admit_successor();
    const AnyRotation rotation(arguments.rotation, *arguments.rotation.position + blockIdx.x);
    await_predecessors();
    const int head_width = arguments.rotation.head_width;
    float* output = arguments.output + static_cast<std::size_t>(blockIdx.x) * arguments.input.width;
    for_each_head(arguments.input.width / head_width, [&](int head) {
        rotate_head(rotation, arguments.input, head * head_width, output + head * head_width);
    });
}

struct StoreArguments {
    const float* input;
    const int* position;
    CacheRows cache;
    DataType type;
};

/// A thread for each four values.
__global__ void store_kv(const StoreArguments arguments) {
    take_turn();
    const int width = arguments.cache.width;
    const int index = 4 * (blockIdx.y * blockDim.x + threadIdx.x);
    const float* row = arguments.input + static_cast<std::size_t>(blockIdx.x) * width;
    with_cache(arguments.type, [&]<class Cache>() {
        const auto coded = Cache::encode(index < width ? Quad::load(row + index) : Quad{});
        if (index < width) {
            Cache::store(arguments.cache, *arguments.position + blockIdx.x, index, coded);
        }
    });
}

struct RopeStoreArguments {
    RotationArguments rotation;
    Heads query;
    Heads key;
    const float* value;
    float* rotated_query;
    CacheRows keys;
    CacheRows values;
    DataType type;
    int key_mixing;
    int value_mixing;
};

__global__ void rope_store_f32(const __grid_constant__ RopeStoreArguments arguments) {
    __shared__ __align__(16) float staged[head_warps][2][max_head_width];
    admit_successor();
    const std::size_t token = blockIdx.x;
    const int position = *arguments.rotation.position + blockIdx.x;
    const AnyRotation rotation(arguments.rotation, position);
    await_predecessors();

    const int head_width = arguments.rotation.head_width;
    for_each_head((arguments.query.width + arguments.key.width) / head_width, [&](int head) {
        const int index = head * head_width - arguments.key.width;
        float* key = staged[threadIdx.x / warp_threads][0];
        float* value = staged[threadIdx.x / warp_threads][1];
        if (index >= 0) {
            float* query = arguments.rotated_query + token * arguments.query.width + index;
            const bool mixes = arguments.key_mixing > 1;
            rotate_head(rotation, arguments.query, index, mixes ? key : query);
            if (mixes) {
                mix_head(key, query, head_width, arguments.key_mixing);
            }
            return;
        }
        rotate_head(rotation, arguments.key, head * head_width, key);
        mix_head(key, key, head_width, arguments.key_mixing);
        mix_head(arguments.value + token * arguments.key.width + head * head_width, value, head_width,
                 arguments.value_mixing);
        with_cache(arguments.type, [&]<class Cache>() {
            const auto store = [&](const float* values, CacheRows cache) {
                encode_head<Cache>(values, head_width, [&](int place, const auto& coded) {
                    Cache::store(cache, position, head * head_width + place, coded);
                });
            };
            store(key, arguments.keys);
            store(value, arguments.values);
        });
        __syncwarp();
    });
}

} // namespace

std::size_t cache_bytes(const Tensor& cache) {
    return static_cast<std::size_t>(cache.rows) * CacheRows::row_bytes_of(cache);
}

Launches lower(const Site& site, const Rope& op) {
    const RopeArguments arguments{RotationArguments::of(site, op.rotation),
                                  Heads::of(site, op.input, std::nullopt), site.at(op.output)};
    const int heads = arguments.input.width / arguments.rotation.head_width;
    return {make_launch(rope_f32, heads_grid(site, site.rows(op.input), heads), arguments)};
}

Launches lower(const Site& site, const Store& op) {
    constexpr int threads = 256;
    const StoreArguments arguments{site.at(op.input), site.at<int>(op.position),
                                   CacheRows::of(site, op.cache), site.graph[op.cache].type};
    return {make_launch(
        store_kv, {{site.rows(op.input), ceil_div(site.width(op.input), 4 * threads)}, threads}, arguments)};
}

Launches lower(const Site& site, const RopeStore& op) {
    const Projections& projections = op.projections;
    const RopeStoreArguments arguments{.rotation = RotationArguments::of(site, projections.rotation),
                                       .query = Heads::of(site, projections.query, projections.query_norm),
                                       .key = Heads::of(site, projections.key, projections.key_norm),
                                       .value = site.at(projections.value),
                                       .rotated_query = site.at(op.rotated_query),
                                       .keys = CacheRows::of(site, op.cache.keys),
                                       .values = CacheRows::of(site, op.cache.values),
                                       .type = site.graph[op.cache.keys].type,
                                       .key_mixing = static_cast<int>(projections.key_mixing),
                                       .value_mixing = static_cast<int>(projections.value_mixing)};
    const int heads = (arguments.query.width + arguments.key.width) / arguments.rotation.head_width;
    return {make_launch(rope_store_f32, heads_grid(site, site.rows(projections.query), heads), arguments)};
}

} // namespace fuselab::engine::cuda
