// A Hadamard transform applies the norm and the signs that come before it.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_hadamard_prologue(const Dataflow& flow, NodeId node) {
    const auto transform = flow.at<Hadamard>(node);
    if (!transform || transform->norm) {
        return {};
    }
    Proposals proposals;
    SignedHadamard match = with_signs(flow, transform);
    if (match.nodes.size() > 1) {
        proposals.push_back({.removed = match.nodes, .replaced = {{node, match.fused}}});
    }
    if (const auto norm = norm_giving(flow, match.fused.input, flow[match.fused.input].width)) {
        match.fused.input = norm->input;
        match.fused.norm = norm->norm;
        match.nodes.insert(match.nodes.end(), norm->nodes.begin(), norm->nodes.end());
        proposals.insert(proposals.begin(), {.removed = match.nodes, .replaced = {{node, match.fused}}});
    }
    return proposals;
}

} // namespace

extern const Pass hadamard_prologue = {
    .name = "hadamard_prologue",
    .pattern = "[RmsNorm -> Mul ->] Mul by signs -> Hadamard",
    .bit_exact = false,
    .propose = propose_hadamard_prologue,
};

} // namespace fuselab::engine::passes
