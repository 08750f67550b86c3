#include "engine/backends/cuda/program.hpp"

#include "engine/backends/cuda/command_list.hpp"
#include "engine/backends/cuda/overlap.hpp"
#include "engine/backends/cuda/turn_times.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/graph/access.hpp"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

/// Above this a copy engine is quicker than a kernel that reads the host.
constexpr std::size_t most_fetched_bytes = std::size_t{16} << 10;

/// Where each tensor of one role has its twin on the host.
class HostTensors {
public:
    template <class Allocate>
    HostTensors(const Graph& graph, const Addresses& addresses, Role role, Allocate allocate) {
        std::map<TensorId, std::size_t> offsets;
        std::size_t bytes = 0;
        for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
            if (graph.tensors[i].role == role) {
                offsets[static_cast<TensorId>(i)] = bytes;
                bytes += round_up(graph.tensors[i].bytes(), tensor_alignment);
            }
        }
        memory_ = allocate(bytes);
        for (const auto& [id, offset] : offsets) {
            all_[id] = {memory_.get() + offset, graph[id].bytes()};
            if (addresses[id] != nullptr) {
                used_.push_back(id);
            }
        }
    }

    [[nodiscard]] std::span<std::byte> operator[](TensorId id) const { return all_.at(id); }
    [[nodiscard]] const std::vector<TensorId>& used() const { return used_; }

private:
    std::shared_ptr<std::byte> memory_;
    std::map<TensorId, std::span<std::byte>> all_;
    std::vector<TensorId> used_;
};

/// A mat-vec can write logits that nothing reads straight to the host, which hides their transfer behind its
/// own work.
bool goes_straight_to_host(const Graph& graph, TensorId output) {
    bool from_mat_vec = false;
    for (const Node& node : graph.nodes) {
        const Access access = access_of(node.op);
        if (std::ranges::count(access.reads, output) > 0) {
            return false;
        }
        if (const auto* product = std::get_if<MatMul>(&node.op);
            product != nullptr && std::ranges::count(access.writes, output) > 0) {
            from_mat_vec = is_quantized_mat_vec(graph, *product) && graph[output].rows <= max_mat_vec_columns;
        }
    }
    return from_mat_vec && std::ranges::none_of(graph.tensors, [&](const Tensor& tensor) {
               return tensor.view && tensor.view->source == output;
           });
}

class CudaProgram final : public Program {
public:
    CudaProgram(Machine& machine, const Graph& graph, Addresses addresses)
        : machine_(machine),
          inputs_(graph, addresses, Role::input, allocate_pinned),
          outputs_(graph, addresses, Role::output,
                   [&](std::size_t bytes) { return machine.output_memory(bytes); }),
          commands_(machine.queues(), machine.options().dependent_launch) {
        std::vector<TensorId> copied_outputs;
        for (const TensorId id : outputs_.used()) {
            if (goes_straight_to_host(graph, id)) {
                addresses.tensors[static_cast<std::size_t>(id)] = outputs_[id].data();
            } else {
                copied_outputs.push_back(id);
            }
        }
        record_inputs(graph, addresses);
        for (const Node& node : graph.nodes) {
            record_node(graph, addresses, node);
        }
        for (const TensorId id : copied_outputs) {
            commands_.copy(graph[id].device, outputs_[id].data(), addresses[id], outputs_[id].size());
        }
        if (machine.options().graphs) {
            capture();
        }
    }

    std::span<std::byte> input(TensorId id) override { return inputs_[id]; }
    [[nodiscard]] std::span<const std::byte> output(TensorId id) const override { return outputs_[id]; }

    [[nodiscard]] LaunchCounts launches() const override {
        LaunchCounts counts;
        for (const KernelTime& launch : commands_.kernels()) {
            ++counts[launch.kernel];
        }
        return counts;
    }

    void run() override {
        start();
        check(cudaStreamSynchronize(first_stream()), "run the kernels");
    }

    std::vector<KernelTime> run_timed() override {
        std::vector<KernelTime> times = commands_.kernels();
        const std::vector<double> seconds = time_turns(times.size(), first_stream(), [&] { start(); });
        for (std::size_t i = 0; i < times.size(); ++i) {
            times[i].seconds = seconds[i];
        }
        return times;
    }

private:
    void start() const {
        if (executable_) {
            check(cudaGraphLaunch(executable_.get(), first_stream()), "launch a graph");
        } else {
            commands_.enqueue();
        }
    }

    [[nodiscard]] cudaStream_t first_stream() const {
        select_card(machine_.queues().front().ordinal);
        return machine_.queues().front().stream.get();
    }

    /// Inputs are settled before any node starts, so that kernels may read them before their turn.
    void record_inputs(const Graph& graph, const Addresses& addresses) {
        std::map<int, std::vector<Fetch>> fetches_by_device;
        for (const TensorId id : inputs_.used()) {
            const std::span<std::byte> source = inputs_[id];
            std::vector<Fetch>& fetches = fetches_by_device[graph[id].device];
            if (source.size() <= most_fetched_bytes && fetches.size() < max_fetches) {
                fetches.push_back(
                    {source.data(), addresses[id], static_cast<int>(ceil_div(source.size(), sizeof(int)))});
            } else {
                commands_.copy(graph[id].device, addresses[id], source.data(), source.size());
            }
        }
        for (const auto& [device, fetches] : fetches_by_device) {
            if (!fetches.empty()) {
                commands_.launch(device, fetch_launch(fetches));
                commands_.settle(device);
            }
        }
    }

    void record_node(const Graph& graph, const Addresses& addresses, const Node& node) {
        if (must_start_late(graph, node)) {
            commands_.settle(node.device);
        }
        const Queue& queue = machine_.queues()[node.device];
        const Site site{graph,
                        addresses,
                        queue.card,
                        addresses.workspaces[node.device],
                        reinterpret_cast<int*>(queue.arrivals.get()),
                        reinterpret_cast<float*>(queue.forecast_logits.get()),
                        overlap_of(graph, node, machine_.options().dependent_launch)};
        std::visit(Overloaded{
                       [&](const Copy& copy) { record_copy(graph, addresses, copy); },
                       [&](const auto& op) {
                           for (Launch& launch : lower(site, op)) {
                               commands_.launch(node.device, std::move(launch), &node - graph.nodes.data());
                           }
                       },
                   },
                   node.op);
    }

    /// Both queues meet at a copy, since the plan lets either reuse its side's memory at once.
    void record_copy(const Graph& graph, const Addresses& addresses, const Copy& copy) {
        const int from = graph[copy.input].device;
        const int to = graph[copy.output].device;
        const std::size_t bytes = graph[copy.input].bytes();
        const std::byte* source = addresses[copy.input];
        if (!machine_.reaches(to, from)) {
            PinnedMemory& staging = staging_[{from, bytes}];
            if (!staging) {
                staging = allocate_pinned(bytes);
            }
            commands_.copy(from, staging.get(), source, bytes);
            source = staging.get();
        }
        commands_.order(from, to);
        commands_.copy(to, addresses[copy.output], source, bytes);
        commands_.order(to, from);
    }

    void capture() {
        check(cudaStreamBeginCapture(first_stream(), cudaStreamCaptureModeThreadLocal), "start a capture");
        cudaGraph_t raw_graph = nullptr;
        try {
            commands_.enqueue();
        } catch (...) {
            cudaStreamEndCapture(first_stream(),
                                 &raw_graph); // else the stream is lost to every later program
            const CapturedGraph abandoned(raw_graph);
            throw;
        }
        check(cudaStreamEndCapture(first_stream(), &raw_graph), "capture a graph");
        const CapturedGraph captured(raw_graph);
        cudaGraphExec_t executable = nullptr;
        check(cudaGraphInstantiate(&executable, captured.get()), "instantiate a graph");
        executable_.reset(executable);
        check(cudaGraphUpload(executable, first_stream()), "upload a graph");
    }

    const Machine& machine_;
    HostTensors inputs_;
    HostTensors outputs_;
    std::map<std::pair<int, std::size_t>, PinnedMemory> staging_; // by source device and size
    CommandList commands_;
    ExecutableGraph executable_;
};

} // namespace

std::unique_ptr<Program> compile_program(Machine& machine, const Graph& graph, Addresses addresses) {
    return std::make_unique<CudaProgram>(machine, graph, std::move(addresses));
}

} // namespace fuselab::engine::cuda
