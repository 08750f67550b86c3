#include "engine/backends/cpu/objections.hpp"

#include "engine/backends/cpu/kernels/kernels.hpp"
#include "engine/base/overloaded.hpp"
#include "engine/graph/products.hpp"

namespace fuselab::engine::cpu {
namespace {

using Objection = std::optional<std::string>;

Objection to_product(const Graph& graph, const MatMul& op) {
    const DataType input = graph[op.input].type;
    const std::vector<Product> products = products_of(op);
    for (const Product& product : products) {
        const Tensor& weights = graph[product.weights];
        const bool converted = input == DataType::q8_1 && is_quantized(weights.type);
        if (input != DataType::f32 && !converted) {
            return "the matrix cannot read an input of that type";
        }
        if (weights.matrices != graph[products.front().weights].matrices) {
            return "the stacks have different numbers of experts";
        }
    }
    return std::nullopt;
}

Objection to_cache(const Tensor& cache, std::int64_t head_width) {
    if (cache.type != DataType::f16 && cache.type != DataType::q8_0 && cache.type != DataType::q4_0) {
        return "the cache is not f16, q8_0 or q4_0";
    }
    if (head_width % layout_of(cache.type).block_values != 0) {
        return "a quantized cache needs heads whose width is a multiple of 32";
    }
    return std::nullopt;
}

} // namespace

Objection objection_to(const Graph& graph, const Op& op) {
    return std::visit(
        Overloaded{[&](const MatMul& product) { return to_product(graph, product); },
                   [&](const Store& store) { return to_cache(graph[store.cache], graph[store.cache].width); },
                   [&](const RopeStore& store) {
                       return to_cache(graph[store.cache.keys], graph[store.cache.keys].width);
                   },
                   [&](const Attention& attention) {
                       return to_cache(graph[attention.cache.keys], attention.head_width);
                   },
                   [](const DeltaNet& rule) {
                       return rule.head_width % delta_strip == 0
                                  ? Objection()
                                  : "the delta rule needs heads whose width is a multiple of 32";
                   },
                   [](const auto&) { return Objection(); }},
        op);
}

} // namespace fuselab::engine::cpu
