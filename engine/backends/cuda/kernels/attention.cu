// Picks the kernel for an Attention from its number of tokens.
#include "engine/backends/cuda/kernels/attention.cuh"

#include <numbers>

namespace fuselab::engine::cuda {

Launches lower(const Site& site, const Attention& op) {
    const HeadCounts heads = HeadCounts::of(site, op);
    const AttentionShape shape{.keys = CacheRows::of(site, op.cache.keys),
                               .values = CacheRows::of(site, op.cache.values),
                               .position = site.at<int>(op.position),
                               .output = OutputRows::of(site, op.output),
                               .tokens = site.rows(op.output),
                               .kv_heads = heads.kv_heads,
                               .group = heads.group,
                               .log2_scale = op.scale * std::numbers::log2e_v<float>,
                               .output_mixing = static_cast<int>(op.output_mixing),
                               .gate = site.at(op.gate)};
    return {shape.tokens <= max_decode_tokens ? decode_attention(site, op, shape)
                                              : prefill_attention(site, op, shape)};
}

} // namespace fuselab::engine::cuda
