#include "bench/analysis/graph.hpp"

#include <algorithm>

namespace fuselab::bench::analysis {

Graph::Graph(std::span<const Tensor> tensors)
    : tensors_(tensors), origins_(tensors.size()), readers_(tensors.size()), outputs_(tensors.size()) {
    for (Id id = 0; id < tensors.size(); ++id) {
        const Tensor& tensor = tensors[id];
        origins_[id] = tensor.is_view() && !tensor.sources.empty() ? origins_[tensor.sources.front()] : id;
        if (tensor.is_output) {
            outputs_[origins_[id]] = true;
        }
        if (!tensor.computes()) {
            continue;
        }
        nodes_.push_back(id);
        for (const Id source : tensor.sources) {
            std::vector<Id>& readers = readers_[origins_[source]];
            if (readers.empty() || readers.back() != id) {
                readers.push_back(id);
            }
        }
    }
    const auto product = std::ranges::find_if(nodes_, [&](Id id) { return tensors[id].op == "MUL_MAT"; });
    if (product != nodes_.end()) {
        const Extents& sizes = tensors[*product].sizes;
        tokens_ = sizes[1] * sizes[2] * sizes[3];
    }
}

std::vector<Id> Graph::inputs_of(std::span<const Id> nodes) const {
    std::vector<Id> inputs;
    for (const Id node : nodes) {
        for (const Id source : tensors_[node].sources) {
            if (!std::ranges::binary_search(nodes, origins_[source]) &&
                std::ranges::find(inputs, source) == inputs.end()) {
                inputs.push_back(source);
            }
        }
    }
    return inputs;
}

bool Graph::leaves(Id node, std::span<const Id> nodes) const {
    const auto is_outside = [&](Id reader) { return !std::ranges::binary_search(nodes, reader); };
    return outputs_[node] || readers_[node].empty() || std::ranges::any_of(readers_[node], is_outside);
}

std::vector<std::string> Graph::ops_of(std::span<const Id> nodes) const {
    std::vector<std::string> ops;
    for (const Id node : nodes) {
        ops.push_back(tensors_[node].op);
    }
    return ops;
}

bool Graph::is_better_example(Id id, Id other) const {
    return tensors_[other].name.starts_with("node_") && !tensors_[id].name.starts_with("node_");
}

std::optional<std::size_t> Graph::token_dimension(Id id) const {
    const Tensor& tensor = tensors_[id];
    if (tokens_ == 1 || tensors_[origins_[id]].is_weight) {
        return std::nullopt;
    }
    for (std::size_t dimension = tensor.sizes.size() - 1; dimension > 0; --dimension) {
        if (tensor.sizes.at(dimension) == tokens_) {
            return dimension;
        }
    }
    // Positions and row numbers have one element a token, where activations have one row.
    const bool is_index = tensor.type == "i32" || tensor.type == "i64";
    return is_index && tensor.sizes[0] == tokens_ ? std::optional<std::size_t>(0) : std::nullopt;
}

} // namespace fuselab::bench::analysis
