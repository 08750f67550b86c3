// Picks the kernel for a MatMul from the types of its weights and its activation.
#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/graph/products.hpp"

namespace fuselab::engine::cuda {
namespace {

Matrix matrix_of(const Site& site, const Product& product) {
    const Tensor& weights = site.graph[product.weights];
    const bool addend_for_each_column = product.addend && site.rows(*product.addend) > 1;
    return {.weights = site.addresses[product.weights],
            .expert_bytes = packed_bytes(weights.type, weights.width, weights.rows),
            .addend = site.at(product.addend),
            .output = site.at(product.output),
            .addend_stride = addend_for_each_column ? site.width(*product.addend) : 0,
            .rows = static_cast<int>(weights.rows),
            .type = weights.type};
}

} // namespace

Products arguments_of(const Site& site, const MatMul& op) {
    const std::vector<Product> list = products_of(op);
    Products products{.width = site.width(op.input),
                      .columns = site.rows(list.front().output),
                      .input = site.addresses[op.input],
                      .input_rows = site.rows(op.input),
                      .columns_per_input_row = site.rows(list.front().output) / site.rows(op.input),
                      .norm_weight = op.norm ? site.at(op.norm->weight) : nullptr,
                      .epsilon = op.norm ? op.norm->epsilon : 0,
                      .experts = site.at<int>(op.experts)};
    for (const Product& product : list) {
        products.matrices[products.count++] = matrix_of(site, product);
    }
    return products;
}

bool is_quantized_mat_vec(const Graph& graph, const MatMul& op) {
    return graph[op.input].type != DataType::f16 && is_quantized(graph[products_of(op).front().weights].type);
}

Launches lower(const Site& site, const MatMul& op) {
    const Products products = arguments_of(site, op);
    if (site.graph[op.input].type == DataType::f16) {
        return tensor_core_product(site, op, products);
    }
    return {is_quantized_mat_vec(site.graph, op) ? quantized_mat_vec(site, op, products)
                                                 : float_mat_vec(op, products)};
}

} // namespace fuselab::engine::cuda
