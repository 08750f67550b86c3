// One launch weighs the outputs of a token's experts, sums them and adds the residual. The sum may be
// written as a SumRows or as a chain of adds over strided views.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

struct Sum {
    std::vector<NodeId> nodes;
    TensorId output{};
    std::optional<SumRows::Shared> shared;
};

/// Whether `id` is row `slot` of every `slots` rows of `weighted`.
bool is_slot(const Dataflow& flow, TensorId id, TensorId weighted, std::int64_t slot, std::int64_t slots) {
    const std::optional<View>& view = flow[id].view;
    return view && view->source == weighted && view->first_row == slot && view->row_step == slots &&
           flow[id].rows * slots == flow[weighted].rows;
}

/// ((slot 0 + slot 1) + slot 2) + ..., from its first add.
std::optional<Sum> add_chain(const Dataflow& flow, TensorId weighted, const Binary& first) {
    const std::int64_t slots = flow[weighted].rows / flow[first.output].rows;
    if (!is_slot(flow, first.one, weighted, 0, slots) || !is_slot(flow, first.other, weighted, 1, slots)) {
        return std::nullopt;
    }
    Sum sum{{first.node}, first.output};
    for (std::int64_t slot = 2; slot < slots; ++slot) {
        const std::optional<Binary> add = add_after(flow, sum.output);
        if (!add || !is_slot(flow, add->other, weighted, slot, slots)) {
            return std::nullopt;
        }
        sum.nodes.push_back(add->node);
        sum.output = add->output;
    }
    return sum;
}

std::optional<Sum> sum_of(const Dataflow& flow, TensorId weighted) {
    for (const NodeId user : flow.users(weighted)) {
        const auto rows = flow.at<SumRows>(user);
        if (rows && rows->input == weighted && !rows->weights && !rows->addend) {
            return Sum{{user}, rows->output, rows->shared};
        }
        for (const Binary& add : binary_at(flow, user, Function::add)) {
            if (auto sum = add_chain(flow, weighted, add)) {
                return sum;
            }
        }
    }
    return std::nullopt;
}

Proposals propose_moe_reduce(const Dataflow& flow, NodeId node) {
    const std::vector<Binary> muls = binary_at(flow, node, Function::mul);
    if (muls.empty() || flow[muls.front().other].width != 1) {
        return {};
    }
    const Binary& mul = muls.front();
    std::optional<Sum> sum = sum_of(flow, mul.output);
    if (!sum) {
        return {};
    }
    sum->nodes.insert(sum->nodes.begin(), node);
    SumRows fused{.input = mul.one, .weights = mul.other, .output = sum->output, .shared = sum->shared};
    Proposals proposals = {{.removed = sum->nodes, .replaced = {{sum->nodes.back(), fused}}}};
    if (const std::optional<Binary> add = add_after(flow, sum->output)) {
        fused.addend = add->other;
        fused.output = add->output;
        proposals.insert(proposals.begin(), {.removed = sum->nodes, .replaced = {{add->node, fused}}});
    }
    return proposals;
}

} // namespace

extern const Pass moe_reduce = {
    .name = "moe_reduce",
    .pattern = "Mul by router weights -> SumRows or an Add chain [-> Add]",
    .bit_exact = false,
    .propose = propose_moe_reduce,
};

} // namespace fuselab::engine::passes
