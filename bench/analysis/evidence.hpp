// How well some launches account for some nodes, judged by the addresses among their arguments.
#pragma once

#include "bench/analysis/graph.hpp"

namespace fuselab::bench::analysis {

/// A launch that names a tensor, with the launches around it that name none: those that work in scratch
/// memory, or on parts of a tensor.
struct Burst {
    std::size_t first = 0; // an index into the launches
    std::size_t count = 0;
    std::vector<Address> words;   // sorted, with repeats
    std::vector<Address> tensors; // those words at which a tensor starts, each once
    std::string kernel;           // of the launch that names them, short
    std::string kernel_words;     // the same as "_rms_norm_f32_1024_"

    [[nodiscard]] bool touches(const Tensor& tensor) const;
};

std::vector<Burst> bursts_of(const Graph& graph, std::span<const Launch> launches);

/// The memory that one kernel for all of these nodes would have to be given.
struct Footprint {
    Footprint(const Graph& graph, std::span<const Id> nodes);

    std::vector<const Tensor*> inputs;
    std::vector<const Tensor*> outputs;
    std::vector<const Tensor*> middles;
    std::vector<const Tensor*> destinations; // last sources at their node's address, as a copy has
    std::vector<std::string> op_words;       // "_rms_norm_"
};

struct Fit {
    int cost = 0;
    int missing_inputs = 0;
    bool is_convincing = true;
};

/// What it costs to give a node no launch, or a launch no node. Both are below the cost of a missing address.
constexpr int unlaunched_node_cost = 18;
constexpr int stray_burst_cost = 12;

Fit fit_of(const Footprint& footprint, std::span<const Burst> bursts);

} // namespace fuselab::bench::analysis
