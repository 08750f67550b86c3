#include "engine/backends/cuda/limits.hpp"

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/products.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <limits>

namespace fuselab::engine::cuda {
namespace {

using Objection = std::optional<std::string>;

/// A column and one slot of weights must fit in the 99 KB of shared memory that the smallest cards have.
constexpr int widest_mat_vec = 53'248;
constexpr int tallest_grid = 65'535;

/// Past this, several tokens are better converted by the kernel that writes them. One token never is.
constexpr int most_converted_values = 20'000;

/// Of those 99 KB, what is left beside a block's own variables.
constexpr int least_shared_bytes = 95 << 10;

Objection at_most(std::size_t count, int limit, std::string_view what) {
    if (count <= static_cast<std::size_t>(limit)) {
        return std::nullopt;
    }
    return fmt::format("a CUDA kernel takes at most {} {}, not {}", limit, what, count);
}

Objection first_of(std::initializer_list<Objection> objections) {
    const auto* found =
        std::ranges::find_if(objections, [](const Objection& one) { return one.has_value(); });
    return found != objections.end() ? *found : std::nullopt;
}

Objection objection_to_mixing(std::int64_t span, int widest) {
    if (span < 4) {
        return "a CUDA Hadamard transform takes at least 4 values";
    }
    return at_most(span, widest, "values in this Hadamard transform");
}

/// Inside attention, where a span of 1 stands for none.
Objection objection_to_optional_mixing(std::int64_t span, int widest) {
    return span == 1 ? std::nullopt : objection_to_mixing(span, widest);
}

Objection objection_to_routing(std::int64_t experts, std::int64_t chosen) {
    return first_of({at_most(experts, max_experts, "experts"),
                     at_most(chosen, max_chosen_experts, "experts for a token")});
}

template <class Operation, class... Listed>
concept OneOf = (std::same_as<Operation, Listed> || ...);

/// These take any shape that a graph allows. An operation with no overload here does not compile.
Objection objection_to(const Graph& /*graph*/,
                       const OneOf<Embed, Convert, SumRows, Copy, ArgMax, Convolve> auto& /*op*/) {
    return std::nullopt;
}

Objection objection_to_cache(const Tensor& cache) {
    if (cache.type == DataType::f16 || cache.type == DataType::q8_0 || cache.type == DataType::q4_0) {
        return std::nullopt;
    }
    return fmt::format("a CUDA cache is f16, q8_0 or q4_0, not {}", name_of(cache.type));
}

Objection objection_to(const Graph& graph, const Store& op) {
    if (graph[op.cache].width % 4 != 0) {
        return fmt::format("the rows of a CUDA cache are a multiple of 4 wide, not {}",
                           graph[op.cache].width);
    }
    return objection_to_cache(graph[op.cache]);
}

Objection objection_to(const Graph& /*graph*/, const Elementwise& op) {
    return at_most(op.steps.size(), max_chain_steps, "elementwise steps");
}

Objection objection_to(const Graph& /*graph*/, const AllReduce& op) {
    return at_most(op.parts.size(), max_reduce_parts, "partial sums");
}

Objection objection_to(const Graph& graph, const Route& op) {
    return objection_to_routing(graph[op.logits].width, graph[op.experts].width);
}

Objection objection_to(const Graph& /*graph*/, const Rope& op) {
    return at_most(op.rotation.head_width, max_head_width, "values in a head");
}

Objection objection_to_heads(std::int64_t head_width, const Tensor& cache) {
    if (head_width == 64 || head_width == 128 || head_width == 256) {
        return objection_to_cache(cache);
    }
    return fmt::format("CUDA attention needs heads of 64, 128 or 256 values, not {}", head_width);
}

Objection objection_to_projections(const Projections& fresh) {
    return first_of({objection_to_optional_mixing(fresh.key_mixing, max_head_width),
                     objection_to_optional_mixing(fresh.value_mixing, max_head_width)});
}

Objection objection_to(const Graph& graph, const RopeStore& op) {
    return first_of({objection_to_heads(op.projections.rotation.head_width, graph[op.cache.keys]),
                     objection_to_projections(op.projections)});
}

Objection objection_to(const Graph& graph, const Attention& op) {
    if (graph[op.output].type == DataType::q8_1 && graph[op.output].rows > most_vector_tokens) {
        return "the attention of a prompt converts its result to f16 alone";
    }
    const auto* fresh = std::get_if<Projections>(&op.query);
    return first_of({objection_to_heads(op.head_width, graph[op.cache.keys]),
                     objection_to_optional_mixing(op.output_mixing, max_output_mixing),
                     fresh != nullptr ? objection_to_projections(*fresh) : std::nullopt});
}

Objection objection_to(const Graph& graph, const MatMul& op) {
    if (op.mixing) {
        return "a CUDA product has no Hadamard transform of its own";
    }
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
    if (std::ranges::any_of(products, [&](const Product& product) {
            return is_low_bit(graph[product.weights].type) !=
                   is_low_bit(graph[products.front().weights].type);
        })) {
        return "weights of one or two bits share no kernel with wider ones";
    }
    if (const DataType output = graph[products.front().output].type;
        output != DataType::f32 && output != operand) {
        return "a product converts its result only to the type that it reads";
    }
    const bool has_prologue = op.norm || graph[op.input].type != operand;
    if (has_prologue && tokens > max_mat_vec_columns) {
        return fmt::format("a prologue serves at most {} columns: beyond that every block would repeat it",
                           max_mat_vec_columns);
    }
    if (has_prologue && !op.norm && !op.experts && tokens > 1 &&
        graph[op.input].values() > most_converted_values) {
        return fmt::format("over {} values of several tokens cost less to convert once than in every block",
                           most_converted_values);
    }
    if (operand == DataType::q8_1 && graph[op.input].width > widest_mat_vec) {
        return at_most(graph[op.input].width, widest_mat_vec, "values in a row of quantized weights");
    }
    if (op.experts && operand != DataType::f16 && graph[*op.experts].values() > tallest_grid) {
        return at_most(graph[*op.experts].values(), tallest_grid, "uses of such experts in a micro-batch");
    }
    return at_most(products.size(), max_group_matrices, "matrices");
}

/// A block of 32 converted values must not reach into the next span.
Objection objection_to(const Graph& graph, const RmsNorm& op) {
    if (graph[op.output].type == DataType::f32 || op.span % layout_of(DataType::q8_1).block_values == 0) {
        return std::nullopt;
    }
    return fmt::format("a CUDA norm converts spans that are multiples of 32, not {}", op.span);
}

Objection objection_to(const Graph& /*graph*/, const Hadamard& op) {
    return objection_to_mixing(op.mixing.span, max_mixing_span);
}

Objection objection_to(const Graph& graph, const DeltaNet& op) {
    if (op.head_width != delta_width) {
        return fmt::format("the CUDA delta rule needs heads of {} values, not {}", delta_width,
                           op.head_width);
    }
    if (op.convolution && graph[op.convolution->taps].width != fused_taps) {
        return fmt::format("the CUDA delta rule takes in a convolution of {} taps alone", fused_taps);
    }
    return at_most(graph[op.input].values(), std::numeric_limits<int>::max(),
                   "values in a micro-batch's activation");
}

bool suits_the_expert_kernels(const Graph& graph, const FeedForward& matrices) {
    return std::ranges::all_of(std::array{matrices.gate, matrices.up, matrices.down},
                               [&](TensorId id) { return operand_type(graph[id], 1) == DataType::q8_1; });
}

Objection objection_to(const Graph& graph, const Experts& op) {
    if (!suits_the_expert_kernels(graph, op.stacks) ||
        (op.shared && !suits_the_expert_kernels(graph, op.shared->matrices))) {
        return "a block of experts needs quantized weights";
    }
    return first_of(
        {at_most(graph[op.input].rows, most_vector_tokens, "tokens in a block of experts"),
         objection_to_routing(graph[op.logits].width, op.chosen),
         at_most(graph[op.input].width, widest_mat_vec, "values in a row of quantized weights"),
         at_most(shared_bytes(graph, op), least_shared_bytes, "bytes of experts in a thread block")});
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
    return std::visit([&](const auto& alternative) { return objection_to(graph, alternative); }, op);
}

} // namespace fuselab::engine::cuda
