#include "tests/bench/checks/planted/worker/bugs.hpp"

#include "engine/graph/access.hpp"

#include <algorithm>

namespace fuselab::engine {
namespace {

class WrappingProgram final : public Program {
public:
    WrappingProgram(std::unique_ptr<Program> real, TensorId position, int limit)
        : real_(std::move(real)), position_(position), limit_(limit) {}

    std::span<std::byte> input(TensorId id) override { return real_->input(id); }
    [[nodiscard]] std::span<const std::byte> output(TensorId id) const override { return real_->output(id); }
    [[nodiscard]] LaunchCounts launches() const override { return real_->launches(); }

    void run() override {
        *reinterpret_cast<std::int32_t*>(input(position_).data()) %= limit_;
        real_->run();
    }

private:
    std::unique_ptr<Program> real_;
    TensorId position_;
    int limit_;
};

template <class Operation, class Predicate>
std::vector<Node>::iterator middle_node(Graph& graph, Predicate wanted) {
    std::vector<std::vector<Node>::iterator> found;
    for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
        if (const auto* op = std::get_if<Operation>(&node->op); op != nullptr && wanted(*op)) {
            found.push_back(node);
        }
    }
    return found.at(found.size() / 2);
}

bool reads(const Node& node, TensorId tensor) {
    return std::ranges::count(access_of(node.op).reads, tensor) > 0;
}

class BuggyBackend final : public Backend {
public:
    BuggyBackend(std::unique_ptr<Backend> real, std::string bug, double amount)
        : real_(std::move(real)), bug_(std::move(bug)), amount_(amount) {}

    [[nodiscard]] const std::vector<Device>& devices() const override { return real_->devices(); }
    [[nodiscard]] DataType operand_type(const Tensor& weights, std::int64_t tokens) const override {
        return real_->operand_type(weights, tokens);
    }
    [[nodiscard]] std::optional<std::string> objection(const Graph& graph, const Op& op) const override {
        return real_->objection(graph, op);
    }
    [[nodiscard]] std::size_t stored_bytes(const Tensor& tensor) const override {
        return real_->stored_bytes(tensor);
    }
    [[nodiscard]] std::size_t workspace_bytes(const Graph& graph, const Op& op) const override {
        return real_->workspace_bytes(graph, op);
    }
    [[nodiscard]] Buffer allocate(int device, std::size_t bytes) override {
        return real_->allocate(device, bytes);
    }
    void upload(std::span<const Upload> weights) override { real_->upload(weights); }

    [[nodiscard]] std::unique_ptr<Program> compile(const Graph& sound, const Addresses& planned) override {
        Graph graph = sound;
        Addresses addresses = planned;
        const Attention attention =
            std::get<Attention>(middle_node<Attention>(graph, [](const auto&) { return true; })->op);
        if (bug_ == "epsilon" || bug_ == "fused") {
            change_epsilon(graph);
        } else if (bug_ == "elided" ||
                   (bug_ == "batch" && graph[attention.output].rows == static_cast<int>(amount_))) {
            elide_a_sum(graph, addresses);
        } else if (bug_ == "stale") {
            quantize_too_late(graph, addresses);
        }
        std::unique_ptr<Program> program = real_->compile(graph, addresses);
        if (bug_ == "late") {
            return std::make_unique<WrappingProgram>(std::move(program), attention.position,
                                                     static_cast<int>(amount_));
        }
        return program;
    }

private:
    void change_epsilon(Graph& graph) const {
        for (Node& node : graph.nodes) {
            if (auto* norm = std::get_if<RmsNorm>(&node.op);
                norm != nullptr && (norm->add || bug_ == "epsilon")) {
                norm->norm.epsilon = static_cast<float>(amount_);
            }
        }
    }

    std::byte* memory_for(const Tensor& tensor) {
        return buffers_.emplace_back(allocate(0, tensor.bytes())).get();
    }

    /// The sum's readers find what was in its place: the subtlest case, in which that is one of its terms.
    void elide_a_sum(Graph& graph, Addresses& addresses) {
        const auto node =
            middle_node<RmsNorm>(graph, [](const RmsNorm& norm) { return norm.add.has_value(); });
        TensorId& sum = std::get<RmsNorm>(node->op).add->sum;
        addresses.tensors.push_back(memory_for(graph[sum]));
        sum = graph.add(graph[sum]);
    }

    void quantize_too_late(Graph& graph, Addresses& addresses) {
        const auto readers_of = [&](TensorId tensor) {
            return std::ranges::count_if(graph.nodes, [&](const Node& node) { return reads(node, tensor); });
        };
        const auto node = middle_node<Convert>(
            graph, [&](const Convert& convert) { return readers_of(convert.output) > 1; });
        const TensorId shared = std::get<Convert>(node->op).output;
        addresses.tensors[index_of(shared)] = memory_for(graph[shared]);
        // The activation is set aside, and quantized only at the end of the evaluation.
        const TensorId input = std::get<Convert>(node->op).input;
        const TensorId kept = graph.add(graph[input]);
        addresses.tensors.push_back(memory_for(graph[kept]));
        node->op = Elementwise{input, {{.function = Function::scale, .a = 1}}, kept};
        graph.nodes.push_back({Convert{kept, shared}});
    }

    std::unique_ptr<Backend> real_;
    std::string bug_;
    double amount_;
    std::vector<Buffer> buffers_;
};

} // namespace

std::unique_ptr<Backend> with_bug(std::unique_ptr<Backend> real, const std::string& bug, double amount) {
    return std::make_unique<BuggyBackend>(std::move(real), bug, amount);
}

} // namespace fuselab::engine
