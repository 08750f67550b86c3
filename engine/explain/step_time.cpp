#include "engine/explain/step_time.hpp"

#include "engine/graph/access.hpp"
#include "engine/graph/describe.hpp"
#include "engine/runtime/traffic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <random>

namespace fuselab::engine {
namespace {

constexpr int timed_steps = 9;

/// The timed runs of one program.
struct Recording {
    bool on = false;
    Graph graph;
    std::vector<std::vector<KernelTime>> runs;
};

class RecordedProgram final : public Program {
public:
    RecordedProgram(std::unique_ptr<Program> program, Graph graph, Recording& recording)
        : program_(std::move(program)), graph_(std::move(graph)), recording_(recording) {}

    std::span<std::byte> input(TensorId id) override { return program_->input(id); }
    [[nodiscard]] std::span<const std::byte> output(TensorId id) const override {
        return program_->output(id);
    }
    [[nodiscard]] LaunchCounts launches() const override { return program_->launches(); }

    void run() override {
        if (!recording_.on) {
            program_->run();
            return;
        }
        if (recording_.runs.empty()) {
            recording_.graph = graph_;
        }
        recording_.runs.push_back(program_->run_timed());
    }

private:
    std::unique_ptr<Program> program_;
    Graph graph_;
    Recording& recording_;
};

/// Lets an ordinary session, with all that it does around a program, be the thing that is timed.
class RecordedBackend final : public Backend {
public:
    RecordedBackend(std::unique_ptr<Backend> backend, Recording& recording)
        : backend_(std::move(backend)), recording_(recording) {}

    [[nodiscard]] const std::vector<Device>& devices() const override { return backend_->devices(); }
    [[nodiscard]] DataType operand_type(const Tensor& weights, std::int64_t tokens) const override {
        return backend_->operand_type(weights, tokens);
    }
    [[nodiscard]] std::optional<std::string> objection(const Graph& graph, const Op& op) const override {
        return backend_->objection(graph, op);
    }
    [[nodiscard]] std::size_t stored_bytes(const Tensor& tensor) const override {
        return backend_->stored_bytes(tensor);
    }
    [[nodiscard]] std::size_t workspace_bytes(const Graph& graph, const Op& op) const override {
        return backend_->workspace_bytes(graph, op);
    }
    [[nodiscard]] Buffer allocate(int device, std::size_t bytes) override {
        return backend_->allocate(device, bytes);
    }
    void upload(std::span<const Upload> weights) override { backend_->upload(weights); }
    [[nodiscard]] std::unique_ptr<Program> compile(const Graph& graph, const Addresses& addresses) override {
        return std::make_unique<RecordedProgram>(backend_->compile(graph, addresses), graph, recording_);
    }

private:
    std::unique_ptr<Backend> backend_;
    Recording& recording_;
};

double median_of(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

std::string work_of(const Graph& graph, const Node& node) {
    const Access access = access_of(node.op);
    std::vector<std::string> matrices;
    for (const TensorId id : access.reads) {
        if (graph[id].role == Role::weight && graph[id].rows > 1) {
            matrices.push_back(shape_of(graph[id]));
        }
    }
    const bool multiplies =
        std::holds_alternative<MatMul>(node.op) || std::holds_alternative<Experts>(node.op);
    matrices.erase(std::unique(matrices.begin(), matrices.end()), matrices.end());
    if (multiplies) {
        return fmt::format("{}", fmt::join(matrices, " "));
    }
    const auto is_state = [&](TensorId id) { return graph[id].role == Role::state; };
    return shape_of(graph[std::ranges::min(access.writes, {}, is_state)]);
}

std::vector<KernelCost> costs_of(const Recording& recording, std::int64_t position) {
    std::vector<KernelTime> launches = recording.runs.front();
    std::vector<double> node_seconds(recording.graph.nodes.size());
    for (std::size_t i = 0; i < launches.size(); ++i) {
        std::vector<double> samples(recording.runs.size());
        std::ranges::transform(recording.runs, samples.begin(),
                               [&](const auto& run) { return run[i].seconds; });
        launches[i].seconds = median_of(samples);
        if (launches[i].node) {
            node_seconds[*launches[i].node] += launches[i].seconds;
        }
    }

    struct Total {
        std::int64_t launches = 0;
        double seconds = 0;
        double node_seconds = 0;
        double node_bytes = 0;
    };
    std::map<std::pair<std::string, std::string>, Total> totals;
    for (const KernelTime& launch : launches) {
        const Node* node = launch.node ? &recording.graph.nodes[*launch.node] : nullptr;
        Total& total = totals[{launch.kernel, node != nullptr ? work_of(recording.graph, *node) : ""}];
        ++total.launches;
        total.seconds += launch.seconds;
        if (node != nullptr) {
            total.node_seconds += node_seconds[*launch.node];
            total.node_bytes +=
                static_cast<double>(traffic_of(recording.graph, *node, position).total_bytes());
        }
    }

    std::vector<KernelCost> costs;
    costs.reserve(totals.size());
    for (const auto& [names, total] : totals) {
        costs.push_back(
            {names.first, names.second, total.launches, total.seconds,
             total.node_seconds > 0 ? std::optional(total.node_bytes / total.node_seconds) : std::nullopt});
    }
    std::ranges::sort(costs, std::greater{}, &KernelCost::seconds);
    return costs;
}

} // namespace

StepTime time_step(const std::filesystem::path& model, const Settings& settings, Hardware hardware,
                   std::int64_t tokens, std::int64_t position) {
    if (hardware.names.size() > 1) {
        throw Error(ErrorKind::unsupported, "kernels can be timed on one device, not across a split");
    }
    Recording recording;
    hardware.backend = std::make_unique<RecordedBackend>(std::move(hardware.backend), recording);
    Session session(model, settings, std::move(hardware));

    std::minstd_rand random; // tokens differ so that they choose different experts
    const auto some_tokens = [&](std::int64_t count) {
        std::vector<Token> drawn(count);
        std::ranges::generate(drawn,
                              [&] { return static_cast<Token>(random() % session.model().vocabulary); });
        return drawn;
    };
    if (position > 0) {
        session.fill(some_tokens(position));
        session.checkpoint();
    }
    const auto step = [&](bool recorded) {
        const std::vector<Token> batch = some_tokens(tokens);
        session.rewind(position);
        recording.on = recorded;
        const auto start = std::chrono::steady_clock::now();
        session.prefill(batch);
        recording.on = false;
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    step(false);
    std::vector<double> seconds(timed_steps);
    std::ranges::generate(seconds, [&] { return step(false); });
    for (int i = 0; i < timed_steps; ++i) {
        step(true);
    }
    return {median_of(seconds), costs_of(recording, position)};
}

} // namespace fuselab::engine
