#include "engine/backends/cpu/program.hpp"

#include "engine/backends/cpu/objections.hpp"
#include "engine/base/error.hpp"

#include <chrono>

namespace fuselab::engine::cpu {
namespace {

class CpuProgram final : public Program {
public:
    CpuProgram(const Graph& graph, const Addresses& addresses, const Kernels& kernels, ThreadPool& pool)
        : pool_(pool) {
        for (std::size_t index = 0; index < graph.tensors.size(); ++index) {
            const Tensor& tensor = graph.tensors[index];
            const auto id = static_cast<TensorId>(index);
            if (tensor.role == Role::input) {
                inputs_[id] = {std::vector<std::byte>(tensor.bytes()), addresses[id]};
            } else if (tensor.role == Role::output) {
                outputs_[id] = {addresses[id], tensor.bytes()};
            }
        }
        for (const Node& node : graph.nodes) {
            if (const auto reason = objection_to(graph, node.op)) {
                throw Error(ErrorKind::unsupported, "the CPU cannot run this graph: " + *reason);
            }
            std::byte* workspace =
                node.device < std::ssize(addresses.workspaces) ? addresses.workspaces[node.device] : nullptr;
            const Site site{graph, addresses, kernels, workspace, pool.threads()};
            Launch launch = launch_for(site, node.op);
            ++launches_[launch.kernel];
            nodes_.push_back({launch.kernel, phases_.size(), launch.phases.size()});
            std::ranges::move(launch.phases, std::back_inserter(phases_));
        }
        pool_.prepare(phases_);
    }

    std::span<std::byte> input(TensorId id) override { return inputs_.at(id).staged; }

    void run() override {
        place_inputs();
        pool_.run(phases_);
    }

    std::vector<KernelTime> run_timed() override {
        place_inputs();
        std::vector<KernelTime> times;
        for (const NodePhases& node : nodes_) {
            const auto start = std::chrono::steady_clock::now();
            pool_.run(std::span(phases_).subspan(node.first, node.count));
            const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
            times.push_back({times.size(), node.kernel, taken.count()});
        }
        return times;
    }

    [[nodiscard]] std::span<const std::byte> output(TensorId id) const override { return outputs_.at(id); }
    [[nodiscard]] LaunchCounts launches() const override { return launches_; }

private:
    /// Programs may share their planned memory, so each keeps its own inputs until it runs.
    struct Input {
        std::vector<std::byte> staged;
        std::byte* planned = nullptr;
    };

    struct NodePhases {
        std::string kernel;
        std::size_t first = 0;
        std::size_t count = 0;
    };

    void place_inputs() const {
        for (const auto& [id, input] : inputs_) {
            if (input.planned != nullptr) {
                std::ranges::copy(input.staged, input.planned);
            }
        }
    }

    ThreadPool& pool_;
    std::map<TensorId, Input> inputs_;
    std::map<TensorId, std::span<const std::byte>> outputs_;
    std::vector<Phase> phases_;
    std::vector<NodePhases> nodes_;
    LaunchCounts launches_;
};

} // namespace

std::unique_ptr<Program> compile_program(const Graph& graph, const Addresses& addresses,
                                         const Kernels& kernels, ThreadPool& pool) {
    return std::make_unique<CpuProgram>(graph, addresses, kernels, pool);
}

} // namespace fuselab::engine::cpu
