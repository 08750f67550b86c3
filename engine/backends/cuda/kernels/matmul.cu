// Picks the kernel for a MatMul from the types of its weights and its activation.
#include "engine/backends/cuda/kernels/mat_mul_plan.cuh"
#include "engine/graph/products.hpp"

namespace fuselab::engine::cuda {
namespace {

/// With no addresses.
Products shape_of_products(const Graph& graph, const MatMul& op) {
    const std::vector<Product> list = products_of(op);
    const Tensor& input = graph[op.input];
    const auto columns = static_cast<int>(graph[list.front().output].rows);
    Products products{.gated = std::holds_alternative<GatedProduct>(op.products),
                      .converts = graph[list.front().output].type != DataType::f32,
                      .of_one_type = true,
                      .width = static_cast<int>(input.width),
                      .columns = columns,
                      .input_rows = static_cast<int>(input.rows),
                      .columns_per_input_row = static_cast<int>(columns / input.rows),
                      .epsilon = op.norm ? op.norm->epsilon : 0,
                      .stacked = op.experts ? static_cast<int>(graph[list.front().weights].matrices) : 0};
    for (const Product& product : list) {
        Matrix& matrix = products.matrices[products.count++];
        matrix = Matrix::of(graph[product.weights]);
        if (product.addend && graph[*product.addend].rows > 1) {
            matrix.addend_stride = static_cast<int>(graph[*product.addend].width);
        }
        products.of_one_type = products.of_one_type && matrix.type == products.matrices[0].type;
    }
    return products;
}

bool suits_float_mat_mul(const MatMul& op, const Products& products) {
    return products.columns > max_mat_vec_columns && products.of_one_type &&
           products.matrices[0].type == DataType::f32 && products.width % float_mat_mul_step == 0 &&
           !products.gated && !op.experts && !op.norm;
}

} // namespace

Products arguments_of(const Site& site, const MatMul& op) {
    Products products = shape_of_products(site.graph, op);
    products.input = site.addresses[op.input];
    products.norm_weight = op.norm ? site.at(op.norm->weight) : nullptr;
    products.experts = site.at<int>(op.experts);
    Matrix* matrix = products.matrices;
    for (const Product& product : products_of(op)) {
        matrix->weights = site.addresses[product.weights];
        matrix->addend = site.at(product.addend);
        matrix->output = site.at(product.output);
        ++matrix;
    }
    return products;
}

bool is_quantized_mat_vec(const Graph& graph, const MatMul& op) {
    return graph[op.input].type != DataType::f16 && is_quantized(graph[products_of(op).front().weights].type);
}

std::size_t workspace_bytes(const Graph& graph, const MatMul& op, const Card& card) {
    return graph[op.input].type == DataType::f16
               ? plan_mat_mul(card, shape_of_products(graph, op)).workspace_bytes
               : 0;
}

Launches lower(const Site& site, const MatMul& op) {
    const Products products = arguments_of(site, op);
    if (site.graph[op.input].type == DataType::f16) {
        return tensor_core_product(site, products);
    }
    if (is_quantized_mat_vec(site.graph, op)) {
        return {quantized_mat_vec(site, op, products)};
    }
    return {suits_float_mat_mul(op, products) ? float_mat_mul(products) : float_mat_vec(op, products)};
}

} // namespace fuselab::engine::cuda
