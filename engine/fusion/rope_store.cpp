// One launch normalises and rotates the heads of Q and K and writes K and V to the cache. For a single
// token the attention kernel does that itself.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

#include <algorithm>
#include <utility>

namespace fuselab::engine::passes {
namespace {

struct Match {
    Projections projections;
    std::vector<NodeId> nodes;
};

bool same_rotation(const Rotation& a, const Rotation& b) {
    return a.position == b.position && a.frequencies == b.frequencies && a.head_width == b.head_width &&
           a.pairing == b.pairing && a.magnitude == b.magnitude;
}

/// The last use of the cache before `reader`, if that is a Store.
Found<Store> store_before(const Dataflow& flow, TensorId cache, NodeId reader) {
    const std::vector<NodeId>& users = flow.users(cache);
    const auto next = std::ranges::lower_bound(users, reader);
    return next == users.begin() ? Found<Store>{} : flow.at<Store>(*std::prev(next));
}

std::optional<Match> match_before(const Dataflow& flow, Found<Attention> attention) {
    const auto* rotated_query = std::get_if<TensorId>(&attention->query);
    const auto keys = store_before(flow, attention->cache.keys, attention.node);
    const auto values = store_before(flow, attention->cache.values, attention.node);
    if (rotated_query == nullptr || !keys || !values) {
        return std::nullopt;
    }
    std::vector<NodeId> nodes = {keys.node, values.node};
    const auto unmixed = [&](TensorId heads) {
        const auto transform = plain_hadamard_giving(flow, heads);
        if (!transform) {
            return std::pair(heads, std::int64_t{1});
        }
        nodes.push_back(transform.node);
        return std::pair(transform->input, transform->mixing.span);
    };
    const auto [turned_query, query_mixing] = unmixed(*rotated_query);
    const auto [turned_key, key_mixing] = unmixed(keys->input);
    const auto [value, value_mixing] = unmixed(values->input);
    const auto query = flow.writer<Rope>(turned_query);
    const auto key = flow.writer<Rope>(turned_key);
    if (!query || !key || !same_rotation(query->rotation, key->rotation) || query_mixing != key_mixing ||
        keys->position != key->rotation.position || values->position != keys->position) {
        return std::nullopt;
    }
    nodes.insert(nodes.end(), {query.node, key.node});
    return Match{{.query = query->input,
                  .key = key->input,
                  .value = value,
                  .rotation = key->rotation,
                  .key_mixing = key_mixing,
                  .value_mixing = value_mixing},
                 nodes};
}

Match with_head_norms(const Dataflow& flow, Match match) {
    Projections& projections = match.projections;
    const auto take_in = [&](TensorId& projection, std::optional<Norm>& norm) {
        if (const auto prologue = norm_giving(flow, projection, projections.rotation.head_width)) {
            projection = prologue->input;
            norm = prologue->norm;
            match.nodes.insert(match.nodes.end(), prologue->nodes.begin(), prologue->nodes.end());
        }
    };
    take_in(projections.query, projections.query_norm);
    take_in(projections.key, projections.key_norm);
    return match;
}

Proposals propose_rope_store(const Dataflow& flow, NodeId node) {
    const auto attention = flow.at<Attention>(node);
    const auto bare = attention ? match_before(flow, attention) : std::nullopt;
    if (!bare) {
        return {};
    }
    const auto rotated_query = std::get<TensorId>(attention->query);
    Proposals proposals;
    for (const Match& match : {with_head_norms(flow, *bare), *bare}) {
        if (flow[rotated_query].rows == 1) {
            Attention fused = *attention;
            fused.query = match.projections;
            proposals.push_back({.removed = match.nodes, .replaced = {{node, fused}}});
        }
        const RopeStore fused{match.projections, attention->cache, rotated_query};
        proposals.push_back({.removed = match.nodes, .replaced = {{std::ranges::max(match.nodes), fused}}});
    }
    return proposals;
}

} // namespace

extern const Pass rope_store = {
    .name = "rope_store",
    .pattern = "[RmsNorm -> Mul ->] Rope of Q and K [-> Hadamard] -> Store of K and V",
    .bit_exact = false,
    .propose = propose_rope_store,
};

} // namespace fuselab::engine::passes
