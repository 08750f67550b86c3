#include "engine/backends/cuda/overlap.hpp"

#include "engine/base/overloaded.hpp"
#include "engine/graph/access.hpp"

#include <algorithm>
#include <span>

namespace fuselab::engine::cuda {
namespace {

/// Attention fetches the cache's older rows early, so it must not overlap with a node that may be writing
/// them.
bool history_written_earlier(const Graph& graph, const Node& node, const Attention& attention) {
    const auto touches = [&](TensorId cache, TensorId position) {
        return (cache == attention.cache.keys || cache == attention.cache.values) &&
               position != attention.position;
    };
    return std::any_of(graph.nodes.data(), &node, [&](const Node& earlier) {
        return std::visit(
            Overloaded{
                [&](const Store& op) { return touches(op.cache, op.position); },
                [&](const RopeStore& op) { return touches(op.cache.keys, op.projections.rotation.position); },
                [&](const Attention& op) { return touches(op.cache.keys, op.position); },
                [](const auto&) { return false; },
            },
            earlier.op);
    });
}

/// The delta rule fetches its snapshots early.
bool snapshots_written_earlier(const Graph& graph, const Node& node, const DeltaNet& op) {
    return std::any_of(graph.nodes.data(), &node, [&](const Node& earlier) {
        if (!std::holds_alternative<DeltaNet>(earlier.op) && !std::holds_alternative<Convolve>(earlier.op)) {
            return false;
        }
        return std::ranges::any_of(access_of(earlier.op).writes, [&](TensorId id) {
            return id == op.memory.state || (op.convolution && id == op.convolution->history.state);
        });
    });
}

/// A mat-vec loads its norm's weight early.
bool norm_weight_is_computed(const Graph& graph, const MatMul& op) {
    return op.norm && op.norm->weight && graph[*op.norm->weight].role != Role::weight;
}

/// Null unless the node is one, on that device.
const MatMul* quantized_mat_vec_in(const Graph& graph, const Node& node, int device) {
    const auto* op = std::get_if<MatMul>(&node.op);
    return op != nullptr && node.device == device && is_quantized_mat_vec(graph, *op) ? op : nullptr;
}

} // namespace

bool must_start_late(const Graph& graph, const Node& node) {
    return std::visit(Overloaded{
                          [&](const Attention& op) { return history_written_earlier(graph, node, op); },
                          [&](const DeltaNet& op) { return snapshots_written_earlier(graph, node, op); },
                          [&](const MatMul& op) { return norm_weight_is_computed(graph, op); },
                          [](const auto&) { return false; },
                      },
                      node.op);
}

Overlap overlap_of(const Graph& graph, const Node& node) {
    const MatMul* own = quantized_mat_vec_in(graph, node, node.device);
    if (own == nullptr) {
        return {};
    }
    const std::span<const Node> nodes = graph.nodes;
    const auto index = static_cast<std::size_t>(&node - nodes.data());
    if (own->experts) {
        return {.experts_are_known = std::ranges::any_of(nodes.first(index), [&](const Node& earlier) {
                    const MatMul* op = quantized_mat_vec_in(graph, earlier, node.device);
                    return op != nullptr && op->experts == own->experts;
                })};
    }
    bool experts_come_first = false;
    for (const Node& later : nodes.subspan(index + 1)) {
        if (const MatMul* op = quantized_mat_vec_in(graph, later, node.device)) {
            return {.next_mat_vec = op->experts ? nullptr : op, .experts_come_first = experts_come_first};
        }
        experts_come_first = experts_come_first || std::holds_alternative<Experts>(later.op);
    }
    return {};
}

} // namespace fuselab::engine::cuda
