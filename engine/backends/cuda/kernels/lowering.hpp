// From an operation of a planned graph to the launches that compute it, and the limits of those kernels.
#pragma once

#include "engine/backends/backend.hpp"
#include "engine/backends/cuda/kernels/launch.hpp"

#include <optional>
#include <vector>

namespace fuselab::engine::cuda {

inline constexpr int max_chain_steps = 24;
inline constexpr int max_reduce_parts = 16;
inline constexpr int max_group_matrices = 4;
inline constexpr int max_mat_vec_columns = 8;
inline constexpr int max_experts = 512;
inline constexpr int max_chosen_experts = 32;
inline constexpr int width_per_forecast = 16; // values of the stream for each expert, at least
inline constexpr int max_head_width = 256;
inline constexpr int max_output_mixing = 128;
inline constexpr int max_mixing_span = 4096;
inline constexpr int delta_width = 128; // of a delta-net's head
inline constexpr int fused_taps = 4;    // of the convolution inside a delta-net

/// Blocks that share one result count their arrivals in these, and the last one sets its counter back to
/// zero.
inline constexpr int arrival_counters = 1024;

/// What the choice of a grid depends on.
struct Card {
    int multiprocessors = 0;
    std::size_t shared_bytes_per_block = 0;
    double bytes_per_second = 0; // its memory's peak
};

/// A block of experts whose choice is guessed a layer early. See forecast.cuh.
struct Forecast {
    const Experts* experts = nullptr;
    TensorId router{}; // f32
    TensorId norm_weight{};
};

/// What a node's kernels may prepare for, of those around them on their device.
struct Overlap {
    /// An earlier mat-vec has the same experts, and lets no kernel start until they are chosen.
    bool experts_are_known = false;
    const MatMul* next_mat_vec = nullptr;       // unless it has experts
    bool experts_come_first = false;            // a block of them runs before that one, and keeps memory busy
    const Attention* attention_after = nullptr; // straight after this node
    const Attention* attention_after_next = nullptr; // straight after the next mat-vec
    std::optional<Forecast> forecast;                // a block of experts makes it, and a mat-vec uses it
};

/// Where a node runs.
struct Site {
    const Graph& graph;
    const Addresses& addresses;
    Card card;
    std::byte* workspace = nullptr;
    int* arrivals = nullptr;
    float* forecast_logits = nullptr; // one for each of max_experts
    Overlap overlap;

    template <class Value = float>
    [[nodiscard]] Value* at(std::optional<TensorId> id) const {
        return id ? reinterpret_cast<Value*>(addresses[*id]) : nullptr;
    }
    [[nodiscard]] int width(TensorId id) const { return static_cast<int>(graph[id].width); }
    [[nodiscard]] int rows(TensorId id) const { return static_cast<int>(graph[id].rows); }
};

using Launches = std::vector<Launch>;

Launches lower(const Site& site, const Embed& op);
Launches lower(const Site& site, const RmsNorm& op);
Launches lower(const Site& site, const Elementwise& op);
Launches lower(const Site& site, const Convert& op);
Launches lower(const Site& site, const MatMul& op);
Launches lower(const Site& site, const Route& op);
Launches lower(const Site& site, const SumRows& op);
Launches lower(const Site& site, const Rope& op);
Launches lower(const Site& site, const Store& op);
Launches lower(const Site& site, const RopeStore& op);
Launches lower(const Site& site, const Attention& op);
Launches lower(const Site& site, const AllReduce& op);
Launches lower(const Site& site, const Hadamard& op);
Launches lower(const Site& site, const Experts& op);
Launches lower(const Site& site, const ArgMax& op);
Launches lower(const Site& site, const Convolve& op);
Launches lower(const Site& site, const DeltaNet& op);

/// Whether the product is lowered to `mul_mat_vec_q`.
bool is_quantized_mat_vec(const Graph& graph, const MatMul& op);

std::size_t workspace_bytes(const Graph& graph, const MatMul& op, const Card& card);
std::size_t workspace_bytes(const Graph& graph, const Attention& op);
std::size_t workspace_bytes(const Graph& graph, const Experts& op);
std::size_t workspace_bytes(const Graph& graph, const ArgMax& op);
std::size_t workspace_bytes(const Graph& graph, const DeltaNet& op);

/// The blocks that attention for a few tokens has for each, however short the cache.
int decode_teams(const Site& site, const Attention& op);

/// The most shared memory that a block of the operation's kernels needs.
std::size_t shared_bytes(const Graph& graph, const Experts& op);

/// The size of a cache in the layout of kv_cache.cuh.
std::size_t cache_bytes(const Tensor& cache);

/// A small input that a kernel reads from pinned host memory, which is quicker than a copy engine's start.
struct Fetch {
    const void* source = nullptr;
    void* destination = nullptr;
    int words = 0;
};
inline constexpr int max_fetches = 4;
Launch fetch_launch(std::span<const Fetch> fetches);

} // namespace fuselab::engine::cuda
