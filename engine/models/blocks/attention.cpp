// Attention. A tensor split parts it between KV heads.
#include "engine/models/blocks/blocks.hpp"

#include <cmath>
#include <numeric>

namespace fuselab::engine {
namespace {

/// As in llama.cpp, a quantized cache of heads that this divides is stored Hadamard-transformed: values in
/// runs of this many, and keys in the longest runs that fit.
constexpr std::int64_t least_cache_mixing = 64;

struct AttentionBody {
    Linear query;
    Linear key;
    Linear value;
    std::optional<Linear> gate;
    std::optional<TensorId> query_norm;
    std::optional<TensorId> key_norm;
    Rotation rotation;
    KvCache cache;

    TensorId operator()(BlockWriter& graph, TensorId x) const {
        const std::int64_t head = rotation.head_width;
        const bool mixes = is_quantized(graph[cache.keys].type) && head % least_cache_mixing == 0;
        const auto mixed = [&](TensorId heads, std::int64_t span) {
            return mixes ? graph.hadamard(heads, span) : heads;
        };
        Rotation turn = rotation;
        turn.position = graph.position_on(graph[x].device);
        const auto turned = [&](TensorId heads, std::optional<TensorId> norm) {
            return mixed(graph.rope(norm ? graph.norm(heads, *norm) : heads, turn), head & -head);
        };

        TensorId queries = graph.linear(query, x);
        const TensorId keys = graph.linear(key, x);
        const TensorId values = graph.linear(value, x);
        const std::optional<TensorId> gates = gate ? std::optional(graph.linear(*gate, x)) : std::nullopt;
        queries = turned(queries, query_norm);
        graph.store(turned(keys, key_norm), turn.position, cache.keys);
        graph.store(mixed(values, least_cache_mixing), turn.position, cache.values);
        const float scale = 1 / std::sqrt(static_cast<float>(head));
        const TensorId attended =
            mixed(graph.attention(queries, cache, turn.position, head, scale), least_cache_mixing);
        return gates ? graph.mul(attended, graph.sigmoid(*gates)) : attended;
    }
};

/// Of pairs of heads, the first or the second of each.
Ranges alternate_heads(Range pairs, std::int64_t head_width, std::int64_t which) {
    Ranges rows;
    for (std::int64_t pair = pairs.first; pair < pairs.first + pairs.count; ++pair) {
        rows.push_back({(2 * pair + which) * head_width, head_width});
    }
    return rows;
}

} // namespace

Block attention_block(Placement& place, const AttentionStyle& style) {
    const Hyperparameters& sizes = place.sizes();
    const std::int64_t head = sizes.head_width;
    const std::int64_t group = sizes.heads / sizes.kv_heads; // the queries of one KV head
    const WholeLinear query = place.whole("attn_q", sizes.width, sizes.heads * head * (style.gated ? 2 : 1));
    const WholeLinear key = place.whole("attn_k", sizes.width, sizes.kv_heads * head);
    const WholeLinear value = place.whole("attn_v", sizes.width, sizes.kv_heads * head);
    const WholeLinear output = place.whole("attn_output", sizes.heads * head, sizes.width);

    Block block;
    const std::int64_t granule = std::lcm(group * head, output.input_granule()) / (group * head);
    for (const Portion& heads : place.portions(sizes.kv_heads, granule)) {
        const int device = heads.device;
        const Range queries = ranges_of(heads, group).front();
        const Ranges query_rows =
            style.gated ? alternate_heads(queries, head, 0) : ranges_of(heads, group * head);
        AttentionBody body{.query = place.some_outputs(query, query_rows, device),
                           .key = place.some_outputs(key, ranges_of(heads, head), device),
                           .value = place.some_outputs(value, ranges_of(heads, head), device),
                           .rotation = place.rotation(style.pairing, device),
                           .cache = place.cache(heads.count, device)};
        if (style.gated) {
            body.gate = place.some_outputs(query, alternate_heads(queries, head, 1), device);
        }
        if (style.head_norms) {
            body.query_norm = place.row("attn_q_norm.weight", head, device);
            body.key_norm = place.row("attn_k_norm.weight", head, device);
        }
        block.push_back({device, place.row("attn_norm.weight", sizes.width, device), body,
                         place.some_inputs(output, ranges_of(heads, group * head), device)});
    }
    return block;
}

} // namespace fuselab::engine
