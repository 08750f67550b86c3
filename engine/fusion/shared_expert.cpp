// The sum over a token's experts takes in the shared expert, with its gate.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_shared_expert(const Dataflow& flow, NodeId node) {
    const auto sum = flow.at<SumRows>(node);
    const auto shared =
        sum && !sum->shared && !sum->addend ? shared_term_after(flow, sum->output) : std::nullopt;
    if (!shared) {
        return {};
    }
    SumRows fused = *sum;
    fused.shared = shared->term;
    fused.output = shared->output;
    Rewrite rewrite{.removed = shared->nodes, .replaced = {{shared->nodes.back(), fused}}};
    rewrite.removed.push_back(node);
    return {rewrite};
}

} // namespace

extern const Pass shared_expert = {
    .name = "shared_expert",
    .pattern = "SumRows -> Add of a term times Sigmoid",
    .bit_exact = false,
    .propose = propose_shared_expert,
};

} // namespace fuselab::engine::passes
