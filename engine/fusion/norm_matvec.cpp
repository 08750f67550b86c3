// A product normalises and converts its activation for itself. Every reader of the norm repeats that work,
// which costs less than a launch when there are few tokens; the back end objects when there are many.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

/// Blocks of experts and Hadamard transforms can normalise as products do.
template <class Kind>
void take_into_each(const Dataflow& flow, TensorId activation, const Prologue& prologue, Rewrite& rewrite) {
    for (const NodeId user : flow.users(activation)) {
        if (const auto reader = flow.at<Kind>(user); reader && reader->input == activation && !reader->norm) {
            Kind fused = *reader;
            fused.input = prologue.input;
            fused.norm = prologue.norm;
            rewrite.replaced.push_back({user, fused});
        }
    }
}

Rewrite take_in_norm(const Dataflow& flow, TensorId activation, const Prologue& prologue) {
    Rewrite rewrite{.removed = prologue.nodes};
    for (const Found<MatMul> reader : products_of(flow, activation)) {
        if (!reader->norm) {
            MatMul fused = *reader;
            fused.input = prologue.input;
            fused.norm = prologue.norm;
            rewrite.replaced.push_back({reader.node, fused});
        }
    }
    take_into_each<Experts>(flow, activation, prologue, rewrite);
    take_into_each<Hadamard>(flow, activation, prologue, rewrite);
    remove_idle_converts(flow, rewrite);
    return rewrite;
}

Rewrite take_in_convert(const Dataflow& flow, TensorId activation, Found<MatMul> product) {
    MatMul fused = *product;
    fused.input = activation;
    Rewrite rewrite{.replaced = {{product.node, fused}}};
    remove_idle_converts(flow, rewrite);
    return rewrite;
}

Proposals propose_norm_matvec(const Dataflow& flow, NodeId node) {
    const auto product = flow.at<MatMul>(node);
    if (!product || product->norm) {
        return {};
    }
    Proposals proposals;
    const TensorId activation = activation_of(flow, *product);
    if (const auto prologue = norm_giving(flow, activation, flow[activation].width)) {
        proposals.push_back(take_in_norm(flow, activation, *prologue));
    }
    if (activation != product->input) {
        proposals.push_back(take_in_convert(flow, activation, product));
    }
    return proposals;
}

} // namespace

extern const Pass norm_matvec = {
    .name = "norm_matvec",
    .pattern = "RmsNorm -> Mul -> Convert -> MatMul, or Convert -> MatMul",
    .bit_exact = false,
    .propose = propose_norm_matvec,
};

} // namespace fuselab::engine::passes
