// All from a router's logits to the residual is one operation: the choice of experts, their networks, the
// shared expert, and the sum.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

/// down x (silu(gate x input) * (up x input))
struct Network {
    FeedForward matrices;
    TensorId input{};
    std::vector<NodeId> nodes;
};

std::optional<Network> network_giving(const Dataflow& flow, TensorId result,
                                      std::optional<TensorId> experts) {
    const auto down = flow.writer<MatMul>(result);
    const auto hidden = lone_matrix(down) ? flow.writer_of(activation_of(flow, *down)) : std::nullopt;
    const auto pair = hidden ? gated_pair_ending_at(flow, *hidden) : std::nullopt;
    if (!pair || down->experts != experts || pair->up->experts != experts) {
        return std::nullopt;
    }
    Network network{{*lone_matrix(pair->gate), *lone_matrix(pair->up), *lone_matrix(down)},
                    activation_of(flow, *pair->up),
                    pair->nodes};
    network.nodes.push_back(down.node);
    return network;
}

/// The last of the nodes writes the output.
struct ExpertsMatch {
    Experts fused;
    std::vector<NodeId> nodes;
};

std::optional<ExpertsMatch> routed_experts(const Dataflow& flow, Found<SumRows> sum) {
    for (const Binary& mul : binary_giving(flow, sum->input, Function::mul)) {
        const auto route = flow.writer<Route>(mul.other);
        const auto network = route ? network_giving(flow, mul.one, route->experts) : std::nullopt;
        if (network) {
            ExpertsMatch match{{.input = network->input,
                                .logits = route->logits,
                                .chosen = flow[route->experts].width,
                                .renormalise = route->renormalise,
                                .stacks = network->matrices,
                                .output = sum->output},
                               network->nodes};
            match.nodes.insert(match.nodes.end(), {route.node, mul.node, sum.node});
            return match;
        }
    }
    return std::nullopt;
}

std::optional<ExpertsMatch> with_shared_expert(const Dataflow& flow, ExpertsMatch match) {
    const auto shared = shared_term_after(flow, match.fused.output);
    const auto network = shared ? network_giving(flow, shared->term.values, std::nullopt) : std::nullopt;
    if (!network || network->input != match.fused.input) {
        return std::nullopt;
    }
    match.fused.shared = {network->matrices, shared->term.logit};
    match.fused.output = shared->output;
    match.nodes.insert(match.nodes.end(), network->nodes.begin(), network->nodes.end());
    match.nodes.insert(match.nodes.end(), shared->nodes.begin(), shared->nodes.end());
    return match;
}

std::optional<ExpertsMatch> with_addend(const Dataflow& flow, std::optional<ExpertsMatch> match) {
    const std::optional<Binary> add = match ? add_after(flow, match->fused.output) : std::nullopt;
    if (!add) {
        return std::nullopt;
    }
    match->fused.addend = add->other;
    match->fused.output = add->output;
    match->nodes.push_back(add->node);
    return match;
}

Proposals propose_expert_block(const Dataflow& flow, NodeId node) {
    const auto sum = flow.at<SumRows>(node);
    const auto bare =
        sum && !sum->weights && !sum->addend && !sum->shared ? routed_experts(flow, sum) : std::nullopt;
    if (!bare) {
        return {};
    }
    const std::optional<ExpertsMatch> shared = with_shared_expert(flow, *bare);
    Proposals proposals;
    for (const auto& match : {with_addend(flow, shared), shared, with_addend(flow, bare), bare}) {
        if (match) {
            proposals.push_back({.removed = match->nodes, .replaced = {{match->nodes.back(), match->fused}}});
            remove_idle_converts(flow, proposals.back());
        }
    }
    return proposals;
}

} // namespace

extern const Pass expert_block = {
    .name = "expert_block",
    .pattern = "Route -> experts -> SumRows [-> shared expert] [-> Add]",
    .bit_exact = false,
    .propose = propose_expert_block,
};

} // namespace fuselab::engine::passes
