// The delta rule works out its decay and strength, which are otherwise four launches over a few numbers.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_delta_gates(const Dataflow& flow, NodeId node) {
    const auto rule = flow.at<DeltaNet>(node);
    const auto strength =
        rule && !rule->gates ? unary_giving(flow, rule->strength, Function::sigmoid) : Found<Elementwise>{};
    if (!strength) {
        return {};
    }
    Proposals proposals;
    for (const Binary& rate : binary_giving(flow, rule->decay, Function::mul)) {
        const auto softplus = unary_giving(flow, rate.one, Function::softplus);
        for (const Binary& bias :
             softplus ? binary_giving(flow, softplus->input, Function::add) : std::vector<Binary>{}) {
            DeltaNet fused = *rule;
            fused.decay = bias.one;
            fused.strength = strength->input;
            fused.gates = {.bias = bias.other, .rate = rate.other};
            proposals.push_back({.removed = {bias.node, softplus.node, rate.node, strength.node},
                                 .replaced = {{node, fused}}});
        }
    }
    return proposals;
}

} // namespace

extern const Pass delta_gates = {
    .name = "delta_gates",
    .pattern = "Add -> Softplus -> Mul, Sigmoid -> DeltaNet",
    .bit_exact = false,
    .propose = propose_delta_gates,
};

} // namespace fuselab::engine::passes
