// Google Benchmark programs for the engine's kernels on any back end: each fusion beside its unfused form,
// and a product of each weight type.
#include "engine/base/error.hpp"
#include "engine/formats/quantize.hpp"
#include "engine/fusion/fuse.hpp"
#include "engine/runtime/hardware.hpp"
#include "engine/runtime/traffic.hpp"
#include "tests/engine/benchmarks/patterns.hpp"
#include "tests/engine/harness/loaded.hpp"

#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace fuselab::engine {
namespace {

constexpr const char* usage =
    "usage: fuselab-kernels [--device=CPU|CUDA0] [--threads=N] [--model=synth:SHAPE:TYPE] "
    "[--benchmark_filter=REGEX] [other flags of Google Benchmark]";

struct Case {
    std::string name;
    Pattern pattern;
    bool fused = false;
    SyntheticModel model;
    std::int64_t tokens = 1;
};

/// A case on its hardware, ready to run.
class Prepared {
public:
    Prepared(const Case& which, HardwareRequest request) : name_(which.name) {
        request.logical_devices = which.pattern.devices;
        hardware_ = open_hardware(request);
        Backend& backend = *hardware_.backend;
        Sample sample = repeated(which.pattern, backend, which.model, which.tokens);
        const Graph unfused = fuse(sample.graph, select_passes(which.pattern.prerequisites), backend).graph;
        const std::string passes = fmt::format("{},{}", which.pattern.prerequisites, which.pattern.pass);
        const Graph graph = which.fused ? fuse(sample.graph, select_passes(passes), backend).graph : unfused;
        fired_ = graph.nodes.size() < unfused.nodes.size();
        const Traffic traffic = traffic_of(graph, benchmark_position);
        bytes_ = traffic.weight_bytes + traffic.cache_bytes + traffic.activation_bytes;
        loaded_.emplace(backend, graph, sample.data);
        std::erase_if(sample.data, [&](const auto& entry) { return graph[entry.first].role != Role::input; });
        inputs_ = std::move(sample.data);
        loaded_->run(inputs_);
    }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool fired() const { return fired_; }

    void time(benchmark::State& state) {
        while (state.KeepRunningBatch(repetitions)) {
            loaded_->run(inputs_);
        }
        std::int64_t launches = 0;
        for (const auto& [kernel, count] : loaded_->launches()) {
            launches += count;
        }
        state.SetBytesProcessed(static_cast<std::int64_t>(bytes_) * state.iterations() / repetitions);
        state.counters["launches"] = static_cast<double>(launches) / repetitions;
    }

private:
    std::string name_;
    Hardware hardware_;
    std::optional<Loaded> loaded_;
    Data inputs_;
    std::size_t bytes_ = 0;
    bool fired_ = false;
};

std::vector<Case> cases_of(const SyntheticModel& model) {
    std::vector<Case> cases;
    for (const std::int64_t tokens : {1, 4, 512}) {
        for (const Pattern& pattern : fusion_patterns()) {
            for (const bool fused : {false, true}) {
                cases.push_back(
                    {fmt::format("{}/tokens:{}/{}", pattern.pass, tokens, fused ? "fused" : "unfused"),
                     pattern, fused, model, tokens});
            }
        }
        for (const DataType type : weight_types) {
            cases.push_back({fmt::format("product/tokens:{}/{}", tokens, name_of(type)),
                             product_pattern(),
                             false,
                             {model.shape, {type}},
                             tokens});
        }
    }
    return cases;
}

struct Arguments {
    HardwareRequest hardware;
    std::optional<SyntheticModel> model;
};

Arguments read_arguments(std::span<char*> words) {
    Arguments arguments;
    for (const std::string_view word : words) {
        const std::string_view value = word.substr(word.find('=') + 1);
        if (word.starts_with("--device=")) {
            arguments.hardware.devices = value;
        } else if (word.starts_with("--model=")) {
            arguments.model = parse_synthetic_name(value);
        } else if (!word.starts_with("--threads=") || value.empty() ||
                   std::from_chars(value.begin(), value.end(), arguments.hardware.threads).ptr !=
                       value.end()) {
            throw Error(ErrorKind::bad_input, fmt::format("cannot read '{}'", word), usage);
        }
    }
    return arguments;
}

int run(const Arguments& arguments) {
    const Hardware probe = open_hardware(arguments.hardware);
    benchmark::AddCustomContext("device", probe.backend->devices().front().description);
    const SyntheticModel model = arguments.model.value_or(
        parse_synthetic_name(probe.is_gpu ? "synth:llama-8b:q4_0" : "synth:llama-1b:q4_0"));

    // The library calls a benchmark several times while it looks for a number of iterations.
    std::optional<Prepared> prepared;
    for (const Case& which : cases_of(model)) {
        const auto time = [&, which](benchmark::State& state) {
            if (!prepared || prepared->name() != which.name) {
                prepared.emplace(which, arguments.hardware);
            }
            if (which.fused && !prepared->fired()) {
                state.SkipWithError("the pass does not fire here");
                return;
            }
            prepared->time(state);
        };
        benchmark::RegisterBenchmark(which.name.c_str(), time)->UseRealTime()->Unit(benchmark::kMicrosecond);
    }
    benchmark::RunSpecifiedBenchmarks();
    return 0;
}

} // namespace
} // namespace fuselab::engine

int main(int argc, char** argv) {
    benchmark::Initialize(&argc, argv);
    try {
        return fuselab::engine::run(fuselab::engine::read_arguments({argv + 1, argv + argc}));
    } catch (const fuselab::Error& error) {
        fmt::print(stderr, "fuselab-kernels: {}\n", error.what());
        return 2;
    }
}
