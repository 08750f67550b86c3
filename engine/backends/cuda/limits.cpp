#include "engine/backends/cuda/limits.hpp"

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/products.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <concepts>
#include <limits>

namespace fuselab::engine::cuda {
namespace {

using Objection = std::optional<std::string>;

/// A column and one slot of weights must fit in the 99 KB of shared memory that the smallest cards have.
constexpr int widest_mat_vec = 53'248;
constexpr int tallest_grid = 65'535;

Objection at_most(std::size_t count, int limit, std::string_view what) {
    if (count <= static_cast<std::size_t>(limit)) {
        return std::nullopt;
    }
    return fmt::format("a CUDA kernel takes at most {} {}, not {}", limit, what, count);
}

template <class Operation, class... Listed>
concept OneOf = (std::same_as<Operation, Listed> || ...);

/// These take any shape that a graph allows. An operation with no overload here does not compile.
Objection objection_to(const Graph& /*graph*/,
                       const OneOf<Embed, RmsNorm, Convert, SumRows, Copy> auto& /*op*/) {
    return std::nullopt;
}

Objection objection_to_cache(const Tensor& cache) {
    if (cache.type == DataType::f16 || cache.type == DataType::q8_0 || cache.type == DataType::q4_0) {
        return std::nullopt;
    }
    return fmt::format("a CUDA cache is f16, q8_0 or q4_0, not {}", name_of(cache.type));
}

Objection objection_to(const Graph& graph, const Store& op) {
    return objection_to_cache(graph[op.cache]);
}

Objection objection_to(const Graph& /*graph*/, const Elementwise& op) {
    return at_most(op.steps.size(), max_chain_steps, "elementwise steps");
}

Objection objection_to(const Graph& /*graph*/, const AllReduce& op) {
    return at_most(op.parts.size(), max_reduce_parts, "partial sums");
}

Objection objection_to(const Graph& graph, const Route& op) {
    return at_most(graph[op.logits].width, max_experts, "experts");
}

Objection objection_to(const Graph& /*graph*/, const Rope& op) {
    return at_most(op.rotation.head_width, max_head_width, "values in a head");
}

Objection objection_to_heads(std::int64_t head_width, const Tensor& cache) {
    if (head_width == 64 || head_width == 128) {
        return objection_to_cache(cache);
    }
    return fmt::format("CUDA attention needs heads of 64 or 128 values, not {}", head_width);
}

Objection objection_to(const Graph& graph, const RopeStore& op) {
    return objection_to_heads(op.projections.rotation.head_width, graph[op.cache.keys]);
}

Objection objection_to(const Graph& graph, const Attention& op) {
    return objection_to_heads(op.head_width, graph[op.cache.keys]);
}

Objection objection_to(const Graph& graph, const MatMul& op) {
    const std::vector<Product> products = products_of(op);
    const std::int64_t tokens = graph[op.experts.value_or(op.input)].rows;
    const DataType operand = operand_type(graph[products.front().weights], tokens);
    if (std::ranges::any_of(products, [&](const Product& product) {
            return operand_type(graph[product.weights], tokens) != operand;
        })) {
        return "the matrices read their activation in different types";
    }
    if (std::holds_alternative<GatedProduct>(op.products) && operand == DataType::f16 &&
        graph[products.front().weights].type != graph[products.back().weights].type) {
        return "on the tensor cores, gate and up must be of one type";
    }
    const bool has_prologue = op.norm || graph[op.input].type != operand;
    if (has_prologue && tokens > max_mat_vec_columns) {
        return fmt::format("a prologue serves at most {} columns: beyond that every block would repeat it",
                           max_mat_vec_columns);
    }
    if (operand == DataType::q8_1 && graph[op.input].width > widest_mat_vec) {
        return at_most(graph[op.input].width, widest_mat_vec, "values in a row of quantized weights");
    }
    if (op.experts && operand != DataType::f16 && graph[*op.experts].values() > tallest_grid) {
        return at_most(graph[*op.experts].values(), tallest_grid, "uses of such experts in a micro-batch");
    }
    return at_most(products.size(), max_group_matrices, "matrices");
}

Objection objection_to(const Graph& /*graph*/, const Hadamard& /*op*/) {
    return "CUDA has no kernel for a Hadamard transform";
}

Objection objection_to(const Graph& /*graph*/, const Experts& /*op*/) {
    return "CUDA has no kernel for a whole block of experts";
}

Objection objection_to(const Graph& /*graph*/, const ArgMax& /*op*/) {
    return "CUDA has no kernel for the largest value of a row";
}

Objection objection_to(const Graph& /*graph*/, const Convolve& /*op*/) {
    return "CUDA has no kernel for a convolution";
}

Objection objection_to(const Graph& /*graph*/, const DeltaNet& /*op*/) {
    return "CUDA has no kernel for the delta rule";
}

/// Optional parts that the kernel of the operation does not have.
Objection objection_to_parts(const Graph& graph, const Op& op) {
    const auto mixes = [](const Projections& fresh) {
        return fresh.key_mixing > 1 || fresh.value_mixing > 1;
    };
    const bool lacking =
        std::visit(Overloaded{[](const MatMul& product) { return product.mixing.has_value(); },
                              [](const SumRows& sum) { return sum.shared.has_value(); },
                              [&](const RopeStore& store) { return mixes(store.projections); },
                              [&](const Attention& attention) {
                                  const auto* fresh = std::get_if<Projections>(&attention.query);
                                  return attention.gate || attention.output_mixing > 1 ||
                                         (fresh != nullptr && mixes(*fresh));
                              },
                              [](const auto&) { return false; }},
                   op);
    return lacking || converted_output(graph, op)
               ? Objection("the CUDA kernel lacks a part of this fused form")
               : std::nullopt;
}

/// Kernels index activations with 32 bits.
Objection objection_to_size(const Graph& graph, const Op& op) {
    std::int64_t largest = 0;
    for (const TensorId id : access_of(op).writes) {
        largest = std::max(largest, graph[id].role == Role::state ? 0 : graph[id].values());
    }
    return at_most(largest, std::numeric_limits<int>::max(), "values in a micro-batch's activation");
}

} // namespace

DataType operand_type(const Tensor& weights, std::int64_t tokens) {
    constexpr std::int64_t panel_values = 64;
    if (tokens > max_mat_vec_columns && weights.type != DataType::f32 && weights.width % panel_values == 0) {
        return DataType::f16;
    }
    return is_quantized(weights.type) ? DataType::q8_1 : DataType::f32;
}

std::optional<std::string> objection(const Graph& graph, const Op& op) {
    if (Objection objection = objection_to_size(graph, op)) {
        return objection;
    }
    if (Objection objection = objection_to_parts(graph, op)) {
        return objection;
    }
    return std::visit([&](const auto& alternative) { return objection_to(graph, alternative); }, op);
}

} // namespace fuselab::engine::cuda
