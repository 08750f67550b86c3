#include "engine/backends/cuda/overlap.hpp"

#include "engine/base/overloaded.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/products.hpp"

#include <algorithm>
#include <ranges>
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

/// Null unless that node exists, and is one.
const Attention* attention_at(const Graph& graph, std::ptrdiff_t index) {
    return index < std::ssize(graph.nodes) ? std::get_if<Attention>(&graph.nodes[index].op) : nullptr;
}

/// The nearest on that device, in the order of the range.
template <std::ranges::range Nodes>
const Node* first_experts(Nodes&& nodes, int device) {
    const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
        return node.device == device && std::holds_alternative<Experts>(node.op);
    });
    return found == std::ranges::end(nodes) ? nullptr : &*found;
}

/// For one token, where the block of experts before this one reads the stream as this one's router does.
std::optional<Forecast> forecast_of(const Graph& graph, const Node& node) {
    const auto& experts = std::get<Experts>(node.op);
    const auto earlier = std::span(graph.nodes.data(), &node) | std::views::reverse;
    const Node* last = first_experts(earlier, node.device);
    const Tensor& input = graph[experts.input];
    if (last == nullptr || !std::get<Experts>(last->op).norm || input.rows != 1 ||
        graph[std::get<Experts>(last->op).input].bytes() != input.bytes() ||
        input.width < width_per_forecast * graph[experts.logits].width) {
        return std::nullopt;
    }
    for (const Node& each : earlier) {
        const auto* router = std::get_if<MatMul>(&each.op);
        for (const Product& product : router != nullptr ? products_of(*router) : std::vector<Product>{}) {
            if (product.output == experts.logits) {
                const bool suits = graph[product.weights].type == DataType::f32 &&
                                   router->input == experts.input && router->norm && router->norm->weight;
                return suits ? std::optional(Forecast{&experts, product.weights, *router->norm->weight})
                             : std::nullopt;
            }
        }
    }
    return std::nullopt;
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

Overlap overlap_of(const Graph& graph, const Node& node, bool has_dependent_launch) {
    const std::span<const Node> nodes = graph.nodes;
    const std::ptrdiff_t index = &node - nodes.data();
    const auto forecast_among = [&](std::span<const Node> later) {
        const Node* experts = first_experts(later, node.device);
        return experts != nullptr && has_dependent_launch ? forecast_of(graph, *experts) : std::nullopt;
    };
    const std::span<const Node> later = nodes.subspan(index + 1);
    if (std::holds_alternative<Experts>(node.op)) {
        return {.forecast = forecast_among(later)};
    }
    const MatMul* own = quantized_mat_vec_in(graph, node, node.device);
    if (own == nullptr) {
        return {};
    }
    if (own->experts) {
        return {.experts_are_known = std::ranges::any_of(nodes.first(index), [&](const Node& earlier) {
                    const MatMul* op = quantized_mat_vec_in(graph, earlier, node.device);
                    return op != nullptr && op->experts == own->experts;
                })};
    }
    const auto next = std::ranges::find_if(
        later, [&](const Node& each) { return quantized_mat_vec_in(graph, each, node.device) != nullptr; });
    const std::span<const Node> between(later.begin(), next);
    const MatMul* next_op = next != later.end() ? &std::get<MatMul>(next->op) : nullptr;
    return {.next_mat_vec = next_op != nullptr && !next_op->experts ? next_op : nullptr,
            .experts_come_first = first_experts(between, node.device) != nullptr,
            .attention_after = attention_at(graph, index + 1),
            .attention_after_next = attention_at(graph, index + std::ssize(between) + 2),
            .forecast = forecast_among(between)};
}

} // namespace fuselab::engine::cuda
