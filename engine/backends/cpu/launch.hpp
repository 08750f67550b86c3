// Turns each operation of a planned graph into phases for the thread pool. Whatever can be settled before a
// run is settled here, so a phase holds plain pointers and sizes.
#pragma once

#include "engine/backends/backend.hpp"
#include "engine/backends/cpu/kernels/kernels.hpp"
#include "engine/backends/cpu/thread_pool.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace fuselab::engine::cpu {

/// What the census counts as one dispatch.
struct Launch {
    std::string kernel;
    std::vector<Phase> phases;
};

/// An f32 tensor in memory. A tensor of one row has a stride of 0, which repeats it.
struct Rows {
    float* first = nullptr;
    std::int64_t width = 0;
    std::int64_t count = 0;
    std::int64_t stride = 0;

    [[nodiscard]] float* operator[](std::int64_t row) const { return first + row * stride; }
    [[nodiscard]] std::span<float> span(std::int64_t row) const {
        return {(*this)[row], static_cast<std::size_t>(width)};
    }
    explicit operator bool() const { return first != nullptr; }
};

/// Where one node is to run.
struct Site {
    const Graph& graph;
    const Addresses& addresses;
    const Kernels& kernels;
    std::byte* workspace;
    int threads;

    [[nodiscard]] Rows rows(std::optional<TensorId> id) const {
        if (!id) {
            return {};
        }
        const Tensor& tensor = graph[*id];
        return {address<float>(*id), tensor.width, tensor.rows, tensor.rows > 1 ? tensor.row_stride() : 0};
    }

    template <class Element>
    [[nodiscard]] Element* address(TensorId id) const {
        return reinterpret_cast<Element*>(addresses[id]);
    }
};

constexpr std::int64_t divide_up(std::int64_t amount, std::int64_t each) {
    return (amount + each - 1) / each;
}

constexpr std::size_t aligned_up(std::size_t bytes) {
    return (bytes + tensor_alignment - 1) / tensor_alignment * tensor_alignment;
}

/// Calls `work(row, scratch)` for every row, in items that are large enough to be worth handing out.
template <class Work>
Phase each_row(std::int64_t rows, std::int64_t width, const Work& work, std::size_t scratch_bytes = 0) {
    constexpr std::int64_t item_values = 16384;
    const std::int64_t per_item = divide_up(item_values, width);
    const auto run_item = [=](std::int64_t item, std::byte* scratch) {
        for (std::int64_t row = item * per_item; row < std::min(rows, (item + 1) * per_item); ++row) {
            work(row, scratch);
        }
    };
    return {divide_up(rows, per_item), run_item, scratch_bytes};
}

/// "name<a, b>", of those parts that are not empty.
std::string kernel_with(std::string_view name, std::vector<std::string_view> parts);

/// Of any operation, with the conversion of its output.
Launch launch_for(const Site& site, const Op& op);
std::size_t workspace_bytes_for(const Graph& graph, const Op& op);

Launch launch_of(const Site& site, const Embed& op);
Launch launch_of(const Site& site, const RmsNorm& op);
Launch launch_of(const Site& site, const Elementwise& op);
Launch launch_of(const Site& site, const Convert& op);
Launch launch_of(const Site& site, const MatMul& op);
Launch launch_of(const Site& site, const Route& op);
Launch launch_of(const Site& site, const SumRows& op);
Launch launch_of(const Site& site, const Rope& op);
Launch launch_of(const Site& site, const Store& op);
Launch launch_of(const Site& site, const RopeStore& op);
Launch launch_of(const Site& site, const Attention& op);
Launch launch_of(const Site& site, const Copy& op);
Launch launch_of(const Site& site, const AllReduce& op);
Launch launch_of(const Site& site, const Hadamard& op);
Launch launch_of(const Site& site, const Experts& op);
Launch launch_of(const Site& site, const ArgMax& op);
Launch launch_of(const Site& site, const Convolve& op);
Launch launch_of(const Site& site, const DeltaNet& op);

std::size_t workspace_bytes_of(const Graph& graph, const MatMul& op);
std::size_t workspace_bytes_of(const Graph& graph, const Attention& op);
std::size_t workspace_bytes_of(const Graph& graph, const Experts& op);
std::size_t workspace_bytes_of(const Graph& graph, const DeltaNet& op);

std::size_t workspace_bytes_of(const Graph& /*graph*/, const auto& /*op*/) {
    return 0;
}

/// Convert's work.
Phase convert_rows(const Site& site, const Rows& input, TensorId output);

/// RopeStore's work, which fused attention starts with.
Phase rotate_and_store(const Site& site, const Projections& projections, const KvCache& cache,
                       const Rows& rotated_query);

} // namespace fuselab::engine::cpu
