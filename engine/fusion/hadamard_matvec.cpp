// A product whose weights have a Hadamard transform folded in transforms its activation for itself.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_hadamard_matvec(const Dataflow& flow, NodeId node) {
    const auto transform = flow.at<Hadamard>(node);
    if (!transform) {
        return {};
    }
    const SignedHadamard match = with_signs(flow, transform);
    Rewrite rewrite{.removed = match.nodes};
    for (const Found<MatMul> reader : products_of(flow, transform->output)) {
        if (!reader->norm && !reader->mixing) {
            MatMul fused = *reader;
            fused.input = match.fused.input;
            fused.norm = match.fused.norm;
            fused.mixing = match.fused.mixing;
            rewrite.replaced.push_back({reader.node, fused});
        }
    }
    remove_idle_converts(flow, rewrite);
    return rewrite.replaced.empty() ? Proposals{} : Proposals{rewrite};
}

} // namespace

extern const Pass hadamard_matvec = {
    .name = "hadamard_matvec",
    .pattern = "[Mul by signs ->] Hadamard -> MatMul",
    .bit_exact = false,
    .propose = propose_hadamard_matvec,
};

} // namespace fuselab::engine::passes
