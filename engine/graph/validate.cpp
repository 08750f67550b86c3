#include "engine/graph/validate.hpp"

#include "engine/base/error.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/describe.hpp"
#include "engine/graph/shapes.hpp"

#include <fmt/format.h>

namespace fuselab::engine {
namespace {

bool is_computed(const Tensor& tensor) {
    return tensor.role == Role::scratch || tensor.role == Role::output;
}

std::optional<std::string> tensor_fault(const Graph& graph, const Tensor& tensor, bool written) {
    if (tensor.values() <= 0 || tensor.width % layout_of(tensor.type).block_values != 0) {
        return "is empty, or its rows are not whole blocks";
    }
    if (tensor.role == Role::output && !written) {
        return "is an output that nothing writes";
    }
    if (const std::optional<View>& view = tensor.view) {
        const Tensor& source = graph[view->source];
        if (source.view || view->first_row < 0 || view->row_step < 1 ||
            view->first_row + (tensor.rows - 1) * view->row_step >= source.rows) {
            return "is a view that leaves its source";
        }
    }
    return std::nullopt;
}

/// Also marks what the node writes.
std::optional<std::string> node_fault(const Graph& graph, const Node& node, std::vector<bool>& written) {
    const Access access = access_of(node.op);
    for (const TensorId id : access.reads) {
        if (graph[id].device != node.device && !std::holds_alternative<Copy>(node.op)) {
            return fmt::format("'{}' is on another device", graph[id].name);
        }
        if (is_computed(graph[graph.owner(id)]) && !written[index_of(graph.owner(id))]) {
            return fmt::format("'{}' is read before it is written", graph[id].name);
        }
    }
    for (const TensorId id : access.writes) {
        if (graph[id].device != node.device) {
            return fmt::format("'{}' is on another device", graph[id].name);
        }
        if (graph[id].role != Role::state && (!is_computed(graph[id]) || written[index_of(id)])) {
            return fmt::format("'{}' already has a value", graph[id].name);
        }
        written[index_of(id)] = true;
    }
    return shape_fault(graph, node.op);
}

} // namespace

void validate(const Graph& graph) {
    std::vector<bool> written(graph.tensors.size());
    for (const Node& node : graph.nodes) {
        if (const auto fault = node_fault(graph, node, written)) {
            throw Error(ErrorKind::internal, fmt::format("{}: {}", describe(graph, node.op), *fault));
        }
    }
    for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
        const Tensor& tensor = graph.tensors[i];
        if (const auto fault = tensor_fault(graph, tensor, written[i])) {
            throw Error(ErrorKind::internal,
                        fmt::format("'{}', {}, {}", tensor.name, shape_of(tensor), *fault));
        }
    }
}

} // namespace fuselab::engine
