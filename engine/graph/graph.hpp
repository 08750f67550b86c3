// One evaluation of a model: its tensors, and its nodes in the order in which they run.
#pragma once

#include "engine/graph/ops.hpp"
#include "engine/graph/tensor.hpp"

#include <vector>

namespace fuselab::engine {

/// One launch.
struct Node {
    Op op;
    int device = 0; // where it runs; for a Copy, where its output lives
};

/// Every tensor but a state is written by at most one node, before any node reads it.
struct Graph {
    std::vector<Tensor> tensors;
    std::vector<Node> nodes;

    [[nodiscard]] const Tensor& operator[](TensorId id) const { return tensors[index_of(id)]; }

    /// The tensor that owns this one's memory: a view's source, and otherwise itself.
    [[nodiscard]] TensorId owner(TensorId id) const {
        const std::optional<View>& view = (*this)[id].view;
        return view ? view->source : id;
    }

    TensorId add(Tensor tensor);
};

} // namespace fuselab::engine
