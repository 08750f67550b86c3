// An operation writes its result in the type that the next product reads, so a prompt's activation makes one
// trip through memory and not two.
#include "engine/fusion/pass.hpp"
#include "engine/graph/access.hpp"

namespace fuselab::engine::passes {
namespace {

Proposals propose_convert_output(const Dataflow& flow, NodeId node) {
    const auto convert = flow.at<Convert>(node);
    const std::optional<NodeId> writer = convert ? flow.writer_of(convert->input) : std::nullopt;
    if (!writer) {
        return {};
    }
    Op fused = flow.graph().nodes[*writer].op;
    TensorId* const output = convertible_output(fused);
    if (output == nullptr || *output != convert->input) {
        return {};
    }
    *output = convert->output;
    return {Rewrite{.removed = {node}, .replaced = {{*writer, fused}}}};
}

} // namespace

extern const Pass convert_output = {
    .name = "convert_output",
    .pattern = "RmsNorm, Hadamard, Attention, DeltaNet or a gated MatMul -> Convert",
    .bit_exact = false,
    .propose = propose_convert_output,
};

} // namespace fuselab::engine::passes
