// Attention undoes the Hadamard transform of a quantized cache, and applies its gate, before it writes.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_attention_epilogue(const Dataflow& flow, NodeId node) {
    const auto attention = flow.at<Attention>(node);
    if (!attention || attention->gate || attention->output_mixing > 1) {
        return {};
    }
    Proposals proposals;
    Attention fused = *attention;
    std::vector<NodeId> nodes = {node};
    for (const NodeId user : flow.users(fused.output)) {
        const auto transform = flow.at<Hadamard>(user);
        if (transform && transform->input == fused.output && plain_hadamard_giving(flow, transform->output) &&
            transform->mixing.span <= fused.head_width) {
            fused.output_mixing = transform->mixing.span;
            fused.output = transform->output;
            nodes.push_back(user);
            proposals.push_back({.removed = nodes, .replaced = {{node, fused}}});
            break;
        }
    }
    for (const NodeId user : flow.users(fused.output)) {
        for (const Gated& gated : gated_at(flow, user, Function::sigmoid)) {
            if (gated.value == fused.output) {
                fused.gate = gated.gate;
                fused.output = gated.output;
                nodes.insert(nodes.end(), gated.nodes.begin(), gated.nodes.end());
                proposals.insert(proposals.begin(), {.removed = nodes, .replaced = {{node, fused}}});
                return proposals;
            }
        }
    }
    return proposals;
}

} // namespace

extern const Pass attention_epilogue = {
    .name = "attention_epilogue",
    .pattern = "Attention [-> Hadamard] [-> Mul by Sigmoid]",
    .bit_exact = false,
    .propose = propose_attention_epilogue,
};

} // namespace fuselab::engine::passes
