// A graph while it is being fused: who writes and who reads each tensor, and whether a rewrite is safe.
#pragma once

#include "engine/graph/graph.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::engine {

/// A node's place in the unfused graph. A fused node takes the place of one of those that it replaces.
using NodeId = std::size_t;

/// A node, and its operation of a known kind. Valid until the next rewrite.
template <class Kind>
struct Found {
    NodeId node = 0;
    const Kind* op = nullptr;

    explicit operator bool() const { return op != nullptr; }
    const Kind* operator->() const { return op; }
    const Kind& operator*() const { return *op; }
};

struct Replacement {
    NodeId node = 0;
    Op op;
};

struct Rewrite {
    std::vector<NodeId> removed; // may include those that are replaced
    std::vector<Replacement> replaced;

    /// All that it touches, in order and once each.
    [[nodiscard]] std::vector<NodeId> nodes() const;
};

class Dataflow {
public:
    explicit Dataflow(Graph graph);

    /// For its tensors: removed nodes are still in it.
    [[nodiscard]] const Graph& graph() const { return graph_; }
    [[nodiscard]] const Tensor& operator[](TensorId id) const { return graph_[id]; }
    [[nodiscard]] NodeId end() const { return graph_.nodes.size(); }

    template <class Kind>
    [[nodiscard]] Found<Kind> at(NodeId node) const {
        return {node, present_[node] ? std::get_if<Kind>(&graph_.nodes[node].op) : nullptr};
    }

    /// Nothing for a view, a cache, or a tensor that comes from another kind of operation.
    template <class Kind>
    [[nodiscard]] Found<Kind> writer(TensorId id) const {
        const std::optional<NodeId> node = writers_[index_of(id)];
        return node ? at<Kind>(*node) : Found<Kind>{};
    }

    /// Of any kind.
    [[nodiscard]] std::optional<NodeId> writer_of(TensorId id) const { return writers_[index_of(id)]; }

    /// In order, the nodes that read the tensor or any view of its memory; for a cache, its writers too.
    [[nodiscard]] const std::vector<NodeId>& users(TensorId id) const {
        return users_[index_of(graph_.owner(id))];
    }

    /// Whether a node at `place` could read the tensor.
    [[nodiscard]] bool ready_at(TensorId id, NodeId place) const;

    /// Why the rewrite would change what the graph computes: a result that it elides is still wanted, or it
    /// moves a read or a write past one that depends on it.
    [[nodiscard]] std::optional<std::string> hazard(const Rewrite& rewrite) const;

    void apply(Rewrite rewrite);

    Graph finish();

private:
    void link(NodeId node);
    void unlink(NodeId node);
    [[nodiscard]] std::optional<std::string> lost_result(const Rewrite& rewrite) const;
    [[nodiscard]] bool keeps_order(const Rewrite& rewrite) const;

    Graph graph_;
    std::vector<bool> present_;
    std::vector<std::optional<NodeId>> writers_;
    std::vector<std::vector<NodeId>> users_;
};

} // namespace fuselab::engine
