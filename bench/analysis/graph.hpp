// Who feeds whom in a step, looking through views.
#pragma once

#include "bench/analysis/step.hpp"

#include <span>

namespace fuselab::bench::analysis {

/// The tensors must outlive it.
class Graph {
public:
    explicit Graph(std::span<const Tensor> tensors);

    [[nodiscard]] const Tensor& operator[](Id id) const { return tensors_[id]; }
    [[nodiscard]] std::size_t size() const { return tensors_.size(); }

    /// Those that compute, in order.
    [[nodiscard]] const std::vector<Id>& nodes() const { return nodes_; }
    /// The node or leaf that a view shows; anything else is its own origin.
    [[nodiscard]] Id origin(Id id) const { return origins_[id]; }
    /// The computing nodes that read this one or a view of it, each once.
    [[nodiscard]] const std::vector<Id>& readers(Id id) const { return readers_[id]; }
    /// Work that no neighbour can take on in passing: a product, or an op of many operands such as attention.
    [[nodiscard]] bool is_heavy(Id id) const {
        return tensors_[id].is_product() || tensors_[id].sources.size() > 3;
    }
    /// Whether the program reads it, or a view of it, after the step.
    [[nodiscard]] bool is_output(Id id) const { return outputs_[id]; }

    /// The sources of `nodes`, which are sorted, that come from none of them.
    [[nodiscard]] std::vector<Id> inputs_of(std::span<const Id> nodes) const;
    /// Whether a kernel that computes all of `nodes` still has to write this one of them.
    [[nodiscard]] bool leaves(Id node, std::span<const Id> nodes) const;
    [[nodiscard]] std::vector<std::string> ops_of(std::span<const Id> nodes) const;
    /// Whether it has a name where the other has only the number that ggml gave it.
    [[nodiscard]] bool is_better_example(Id id, Id other) const;

    /// The columns of its first product.
    [[nodiscard]] std::int64_t tokens() const { return tokens_; }
    /// The dimension of a tensor that counts tokens, in a step of several.
    [[nodiscard]] std::optional<std::size_t> token_dimension(Id id) const;

private:
    std::span<const Tensor> tensors_;
    std::vector<Id> nodes_;
    std::vector<Id> origins_;
    std::vector<std::vector<Id>> readers_;
    std::vector<bool> outputs_;
    std::int64_t tokens_ = 1;
};

} // namespace fuselab::bench::analysis
