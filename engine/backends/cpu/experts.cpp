// A block of experts in one dispatch. Its steps are the plain operations, as a graph of their own whose
// intermediate results lie in the workspace.
#include "engine/backends/cpu/launch.hpp"

namespace fuselab::engine::cpu {
namespace {

class ExpertSteps {
public:
    ExpertSteps(const Graph& outer, const Experts& op) : outer_(outer), input_(borrowed(op.input)) {
        const std::int64_t tokens = outer[op.input].rows;
        if (op.norm) {
            norm_ = Norm{op.norm->epsilon, borrowed(op.norm->weight)};
        }
        const Route route{borrowed(op.logits), op.renormalise, own(op.chosen, tokens, DataType::i32),
                          own(1, op.chosen * tokens)};
        graph_.nodes.push_back({route});
        SumRows sum{.input = feed_forward(op.stacks, route.experts, op.chosen * tokens),
                    .weights = route.weights,
                    .addend = borrowed(op.addend),
                    .output = borrowed(op.output)};
        if (op.shared) {
            sum.shared = {feed_forward(op.shared->matrices, std::nullopt, tokens),
                          borrowed(op.shared->logit)};
        }
        graph_.nodes.push_back({sum});
    }

    [[nodiscard]] std::size_t workspace_bytes() const {
        std::size_t most = 0;
        for (const Node& node : graph_.nodes) {
            most = std::max(most, workspace_bytes_for(graph_, node.op));
        }
        return own_bytes_ + most;
    }

    [[nodiscard]] std::vector<Phase> phases(const Site& outer) const {
        Addresses addresses;
        for (const auto& place : places_) {
            const auto* id = std::get_if<TensorId>(&place);
            addresses.tensors.push_back(id != nullptr ? outer.addresses[*id]
                                                      : outer.workspace + std::get<std::size_t>(place));
        }
        const Site site{graph_, addresses, outer.kernels, outer.workspace + own_bytes_, outer.threads};
        std::vector<Phase> all;
        for (const Node& node : graph_.nodes) {
            std::ranges::move(launch_for(site, node.op).phases, std::back_inserter(all));
        }
        return all;
    }

private:
    TensorId borrowed(TensorId id) {
        places_.emplace_back(id);
        return graph_.add(outer_[id]);
    }

    std::optional<TensorId> borrowed(std::optional<TensorId> id) {
        return id ? std::optional(borrowed(*id)) : std::nullopt;
    }

    TensorId own(std::int64_t width, std::int64_t rows, DataType type = DataType::f32) {
        places_.emplace_back(own_bytes_);
        own_bytes_ += aligned_up(bytes_of(type, width * rows));
        return graph_.add({.type = type, .width = width, .rows = rows});
    }

    TensorId feed_forward(const FeedForward& matrices, std::optional<TensorId> experts, std::int64_t rows) {
        const GatedProduct hidden{borrowed(matrices.gate), borrowed(matrices.up),
                                  own(outer_[matrices.up].rows, rows)};
        const Product down{.weights = borrowed(matrices.down),
                           .output = own(outer_[matrices.down].rows, rows)};
        graph_.nodes.push_back(
            {MatMul{.input = input_, .norm = norm_, .experts = experts, .products = hidden}});
        graph_.nodes.push_back(
            {MatMul{.input = hidden.output, .experts = experts, .products = std::vector{down}}});
        return down.output;
    }

    const Graph& outer_;
    Graph graph_;
    std::vector<std::variant<TensorId, std::size_t>>
        places_; // a tensor outside, or an offset in the workspace
    std::size_t own_bytes_ = 0;
    TensorId input_;
    std::optional<Norm> norm_;
};

} // namespace

std::size_t workspace_bytes_of(const Graph& graph, const Experts& op) {
    return ExpertSteps(graph, op).workspace_bytes();
}

Launch launch_of(const Site& site, const Experts& op) {
    return {kernel_with("expert_block",
                        {op.norm ? "norm" : "", op.shared ? "shared" : "", op.addend ? "add" : ""}),
            ExpertSteps(site.graph, op).phases(site)};
}

} // namespace fuselab::engine::cpu
