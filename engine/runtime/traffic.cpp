#include "engine/runtime/traffic.hpp"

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

} // namespace

Traffic traffic_of(const Graph& graph, std::int64_t position) {
    Traffic traffic;
    for (const Node& node : graph.nodes) {
        const Access access = access_of(node.op);
        for (const TensorId id : access.reads) {
            const Tensor& tensor = graph[id];
            if (tensor.role == Role::weight) {
                traffic.weight_bytes += weight_bytes_read(graph, node.op, tensor);
            } else if (tensor.role == Role::state) {
                const auto* attention = std::get_if<Attention>(&node.op);
                const std::int64_t rows = attention != nullptr ? position + graph[attention->output].rows : 1;
                traffic.cache_bytes += bytes_of(tensor.type, tensor.width * rows);
            } else {
                traffic.activation_bytes += tensor.bytes();
            }
        }
        for (const TensorId id : access.writes) {
            traffic.activation_bytes += graph[id].role == Role::state ? 0 : graph[id].bytes();
        }
    }
    return traffic;
}

} // namespace fuselab::engine
