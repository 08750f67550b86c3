// The gate and up products of a feed-forward block run as one, which writes only silu(gate) * up.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_glu(const Dataflow& flow, NodeId node) {
    const std::optional<GatedPair> pair = gated_pair_ending_at(flow, node);
    if (!pair || flow[pair->gate->input].type != flow[pair->up->input].type) {
        return {};
    }
    const Found<MatMul> first = pair->gate.node < pair->up.node ? pair->gate : pair->up;
    MatMul fused = *first;
    fused.products = GatedProduct{*lone_matrix(pair->gate), *lone_matrix(pair->up), pair->output};
    Rewrite rewrite{.removed = pair->nodes, .replaced = {{first.node, fused}}};
    remove_idle_converts(flow, rewrite);
    return {rewrite};
}

} // namespace

extern const Pass glu = {
    .name = "glu",
    .pattern = "MatMul -> Silu, MatMul -> Mul",
    .bit_exact = false,
    .propose = propose_glu,
};

} // namespace fuselab::engine::passes
