#include "engine/runtime/traffic.hpp"

#include "engine/base/error.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/graph/access.hpp"

#include <algorithm>

namespace fuselab::engine {
namespace {

std::size_t weight_bytes_read(const Graph& graph, const Op& op, const Tensor& weight) {
    if (const auto* embed = std::get_if<Embed>(&op)) {
        return bytes_of(weight.type, graph[embed->output].values());
    }
    std::int64_t chosen = 1;
    if (const auto* product = std::get_if<MatMul>(&op); product != nullptr && product->experts) {
        chosen = graph[*product->experts].values();
    } else if (const auto* block = std::get_if<Experts>(&op)) {
        chosen = block->chosen * graph[block->input].rows;
    }
    return bytes_of(weight.type, weight.width * weight.rows * std::min(chosen, weight.matrices));
}

/// Attention reads every position so far. A recurrence reads one snapshot and writes the others.
std::int64_t state_rows_moved(const Graph& graph, const Op& op, std::int64_t position) {
    return std::visit(
        Overloaded{[&](const Attention& attention) { return position + graph[attention.output].rows; },
                   [&](const DeltaNet& delta) { return graph[delta.memory.slots].width; },
                   [&](const Convolve& convolve) { return graph[convolve.convolution.history.slots].width; },
                   [](const auto&) -> std::int64_t {
                       throw Error(ErrorKind::internal, "an operation reads a state of no known size");
                   }},
        op);
}

} // namespace

Traffic traffic_of(const Graph& graph, const Node& node, std::int64_t position) {
    Traffic traffic;
    const Access access = access_of(node.op);
    for (const TensorId id : access.reads) {
        const Tensor& tensor = graph[id];
        if (tensor.role == Role::weight) {
            traffic.weight_bytes += weight_bytes_read(graph, node.op, tensor);
        } else if (tensor.role == Role::state) {
            traffic.cache_bytes +=
                bytes_of(tensor.type, tensor.width * state_rows_moved(graph, node.op, position));
        } else {
            traffic.activation_bytes += tensor.bytes();
        }
    }
    for (const TensorId id : access.writes) {
        traffic.activation_bytes += graph[id].role == Role::state ? 0 : graph[id].bytes();
    }
    return traffic;
}

Traffic traffic_of(const Graph& graph, std::int64_t position) {
    Traffic total;
    for (const Node& node : graph.nodes) {
        const Traffic own = traffic_of(graph, node, position);
        total.weight_bytes += own.weight_bytes;
        total.cache_bytes += own.cache_bytes;
        total.activation_bytes += own.activation_bytes;
    }
    return total;
}

} // namespace fuselab::engine
