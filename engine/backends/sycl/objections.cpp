#include "engine/backends/sycl/objections.hpp"

#include "engine/backends/sycl/kernels.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/products.hpp"

#include <fmt/core.h>

namespace fuselab::engine::oneapi {
namespace {

using Lack = std::optional<std::string>;

Lack lacks_if(bool condition, const char* what) {
    return condition ? Lack(what) : std::nullopt;
}

/// Names the kernel that an operation would need.
struct Inspector {
    const Graph& graph;

    [[nodiscard]] Lack weights(TensorId id) const {
        const DataType type = graph[id].type;
        // Files in Q4_0 keep their output matrix in Q6_K.
        const bool known = type == DataType::q4_0 || type == DataType::q8_0 || type == DataType::q6_k;
        return known ? std::nullopt : Lack(fmt::format("{} weights", name_of(type)));
    }

    [[nodiscard]] Lack cache(TensorId id) const {
        return lacks_if(graph[id].type != DataType::f16, "a quantized cache");
    }

    Lack operator()(const Embed& op) const { return weights(op.table); }
    Lack operator()(const RmsNorm& /*op*/) const { return std::nullopt; }
    Lack operator()(const Elementwise& op) const {
        return lacks_if(op.steps.size() > 1, "a chain of functions");
    }
    Lack operator()(const Route& /*op*/) const { return std::nullopt; }
    Lack operator()(const SumRows& /*op*/) const { return std::nullopt; }
    Lack operator()(const Experts& /*op*/) const { return "a whole block of experts"; }
    Lack operator()(const ArgMax& /*op*/) const { return std::nullopt; }
    Lack operator()(const Hadamard& /*op*/) const {
        return "a Hadamard transform, which Bonsai models and quantized caches need";
    }
    Lack operator()(const Convolve& /*op*/) const { return std::nullopt; }
    Lack operator()(const Rope& /*op*/) const { return std::nullopt; }
    Lack operator()(const Store& op) const { return cache(op.cache); }
    Lack operator()(const RopeStore& /*op*/) const { return "a rotation that stores"; }
    Lack operator()(const Copy& /*op*/) const { return std::nullopt; }

    Lack operator()(const DeltaNet& op) const {
        if (op.head_width != DeltaRule::head_width) {
            return fmt::format("a delta rule with heads of {} values", op.head_width);
        }
        return lacks_if(op.convolution || op.gates || op.gated_norm, "a delta rule with more fused into it");
    }

    Lack operator()(const Convert& op) const {
        return lacks_if(graph[op.output].type != DataType::q8_1, "f16 activations");
    }

    Lack operator()(const MatMul& op) const {
        if (op.norm || op.mixing) {
            return "a product that normalises or transforms its input";
        }
        const auto* gated = std::get_if<GatedProduct>(&op.products);
        if (Lack lack = gated != nullptr ? products(*gated) : products(std::get<0>(op.products))) {
            return lack;
        }
        const bool quantized = is_quantized(graph[products_of(op).front().weights].type);
        return lacks_if(quantized && graph[op.input].type != DataType::q8_1,
                        "a product that quantizes its input");
    }

    [[nodiscard]] Lack products(const GatedProduct& gated) const {
        return graph[gated.gate].type == graph[gated.up].type ? weights(gated.gate)
                                                              : "gate and up weights of two types";
    }

    [[nodiscard]] Lack products(const std::vector<Product>& group) const {
        if (group.size() > 1) {
            return "a group of products";
        }
        if (group.front().addend) {
            return "a product that adds";
        }
        // Routers are in f32 in every file.
        return graph[group.front().weights].type == DataType::f32 ? std::nullopt
                                                                  : weights(group.front().weights);
    }

    Lack operator()(const Attention& op) const {
        if (std::holds_alternative<Projections>(op.query)) {
            return "a rotation that stores";
        }
        if (op.gate || op.output_mixing > 1) {
            return "attention that gates or transforms its result";
        }
        return op.head_width > Attend::widest_head ? fmt::format("heads of {} values", op.head_width)
                                                   : cache(op.cache.keys);
    }

    Lack operator()(const AllReduce& op) const {
        return op.addend ? "a sum over devices that adds"
                         : lacks_if(op.parts.size() > SumParts::most_parts, "a sum over so many devices");
    }
};

} // namespace

std::optional<std::string> objection_to(const Graph& graph, const Op& op) {
    const Lack lack = converted_output(graph, op) ? "an operation that converts its result"
                                                  : std::visit(Inspector{graph}, op);
    return lack ? Lack("the SYCL back end has no kernel for " + *lack) : std::nullopt;
}

} // namespace fuselab::engine::oneapi
