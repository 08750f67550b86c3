// The delta rule convolves its own heads as it loads them.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_delta_conv(const Dataflow& flow, NodeId node) {
    const auto rule = flow.at<DeltaNet>(node);
    const auto silu =
        rule && !rule->convolution ? unary_giving(flow, rule->input, Function::silu) : Found<Elementwise>{};
    const auto convolve = silu ? flow.writer<Convolve>(silu->input) : Found<Convolve>{};
    if (!convolve) {
        return {};
    }
    DeltaNet fused = *rule;
    fused.input = convolve->input;
    fused.convolution = convolve->convolution;
    return {Rewrite{.removed = {convolve.node, silu.node}, .replaced = {{node, fused}}}};
}

} // namespace

extern const Pass delta_conv = {
    .name = "delta_conv",
    .pattern = "Convolve -> Silu -> DeltaNet",
    .bit_exact = false,
    .propose = propose_delta_conv,
};

} // namespace fuselab::engine::passes
