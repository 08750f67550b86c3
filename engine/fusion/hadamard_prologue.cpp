// A Hadamard transform applies the norm and the signs that come before it, and the conversion after it.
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
    // Left to norm_matvec, the conversion would be repeated by every block of the product.
    const std::vector<NodeId>& readers = flow.users(transform->output);
    if (const auto convert = readers.size() == 1 ? flow.at<Convert>(readers.front()) : Found<Convert>{};
        convert && convert->input == transform->output) {
        Proposals converting = proposals;
        for (Rewrite& rewrite : converting) {
            std::get<Hadamard>(rewrite.replaced.front().op).output = convert->output;
            rewrite.removed.push_back(convert.node);
        }
        proposals.insert(proposals.begin(), converting.begin(), converting.end());
    }
    return proposals;
}

} // namespace

extern const Pass hadamard_prologue = {
    .name = "hadamard_prologue",
    .pattern = "[RmsNorm -> Mul ->] Mul by signs -> Hadamard [-> Convert]",
    .bit_exact = false,
    .propose = propose_hadamard_prologue,
};

} // namespace fuselab::engine::passes
