// What the two attention kernels share. Both keep a running maximum of the scores, in powers of two, and
// never write a score to memory.
#pragma once

#include "engine/backends/cuda/kernels/kv_cache.cuh"
#include "engine/backends/cuda/kernels/output_rows.cuh"
#include "engine/backends/cuda/kernels/tensor_cores.cuh"

namespace fuselab::engine::cuda {

/// Below every real score, yet finite, so that a row with no keys so far subtracts to zero and not to NaN.
inline constexpr float no_score = -1e30F;

struct HeadCounts {
    int kv_heads;
    int group; // query heads for each of those

    static HeadCounts of(const Site& site, const Attention& op) {
        const int kv_width = site.width(op.cache.keys);
        return {kv_width / static_cast<int>(op.head_width), site.width(op.output) / kv_width};
    }
};

struct AttentionShape {
    CacheRows keys;
    CacheRows values;
    const int* position;
    OutputRows output;
    int tokens;
    int kv_heads;
    int group;        // query heads for each of those
    float log2_scale; // from a dot product to a power of two
    int output_mixing;
    const float* gate; // may be null

    /// Where a head of a token starts in the query and in the output, in heads.
    [[nodiscard]] __device__ std::size_t head_index(int token, int kv_head, int member) const {
        return (static_cast<std::size_t>(token) * kv_heads + kv_head) * group + member;
    }
};

__device__ inline float power_of_two(float exponent) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return exponent;
}

/// Calls `action.template operator()<HeadWidth, Cache>()`.
template <class Action>
Launch with_head_and_cache(const Site& site, const Attention& op, Action&& action) {
    return with_cache(site.graph[op.cache.keys].type, [&]<class Cache>() {
        switch (op.head_width) {
        case 64:
            return action.template operator()<64, Cache>();
        case 128:
            return action.template operator()<128, Cache>();
        case 256:
            return action.template operator()<256, Cache>();
        default:
            no_kernel_for("width of head");
        }
    });
}

/// Up to this many tokens, the keys are spread over the card; beyond it the queries are.
inline constexpr int max_decode_tokens = most_vector_tokens;

Launch decode_attention(const Site& site, const Attention& op, const AttentionShape& shape);
Launch prefill_attention(const Site& site, const Attention& op, const AttentionShape& shape);

} // namespace fuselab::engine::cuda
