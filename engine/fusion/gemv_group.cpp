// Products that read one activation, such as Q, K and V, run in one launch. Their weight types may differ,
// as long as they read the activation in the same type.
#include "engine/fusion/pass.hpp"
#include "engine/fusion/patterns.hpp"

namespace fuselab::engine::passes {
namespace {

bool is_plain(const MatMul& op) {
    return !op.norm && !op.mixing && std::holds_alternative<std::vector<Product>>(op.products);
}

Proposals propose_gemv_group(const Dataflow& flow, NodeId node) {
    const auto first = flow.at<MatMul>(node);
    if (!first || !is_plain(*first)) {
        return {};
    }
    Rewrite rewrite;
    std::vector<Product> group;
    for (const Found<MatMul> member : products_of(flow, activation_of(flow, *first))) {
        if (is_plain(*member) && member->experts == first->experts &&
            flow[member->input].type == flow[first->input].type) {
            const auto& products = std::get<std::vector<Product>>(member->products);
            group.insert(group.end(), products.begin(), products.end());
            rewrite.removed.push_back(member.node);
        }
    }
    if (rewrite.removed.size() < 2 || rewrite.removed.front() != node) {
        return {};
    }
    MatMul fused = *first;
    fused.products = group;
    rewrite.replaced = {{node, fused}};
    remove_idle_converts(flow, rewrite);
    return {rewrite};
}

} // namespace

extern const Pass gemv_group = {
    .name = "gemv_group",
    .pattern = "MatMuls of one activation",
    .bit_exact = false,
    .propose = propose_gemv_group,
};

} // namespace fuselab::engine::passes
