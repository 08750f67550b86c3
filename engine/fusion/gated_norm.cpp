// The delta rule normalises and gates each head of its result before it writes it.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_gated_norm(const Dataflow& flow, NodeId node) {
    for (const Gated& gated : gated_at(flow, node, Function::silu)) {
        for (const Binary& weight : binary_giving(flow, gated.value, Function::mul)) {
            const auto norm = norm_giving(flow, gated.value, flow[weight.other].width);
            const auto rule = norm ? flow.writer<DeltaNet>(norm->input) : Found<DeltaNet>{};
            if (!rule || rule->gated_norm || rule->head_width != flow[weight.other].width) {
                continue;
            }
            DeltaNet fused = *rule;
            fused.gated_norm = {norm->norm, gated.gate};
            fused.output = gated.output;
            Rewrite rewrite{.removed = norm->nodes, .replaced = {{node, fused}}};
            rewrite.removed.insert(rewrite.removed.end(), {rule.node, gated.nodes.front()});
            return {rewrite};
        }
    }
    return {};
}

} // namespace

extern const Pass gated_norm = {
    .name = "gated_norm",
    .pattern = "DeltaNet -> RmsNorm -> Mul -> Mul by Silu",
    .bit_exact = false,
    .propose = propose_gated_norm,
};

} // namespace fuselab::engine::passes
