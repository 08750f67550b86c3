// What the three matrix-product kernels share: their view of a MatMul, and the tags that name its fused
// forms.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"

namespace fuselab::engine::cuda {

// Prologues: the activation arrives ready, is quantized here, or is normalised (and quantized) here.
struct Ready {};
struct Quantize {};
struct Normalise {};

// Epilogues.
struct Plain {};
struct Residual {};
struct Glu {};

struct Matrix {
    const std::byte* weights;
    std::size_t expert_bytes;
    const float* addend; // may be null
    float* output;
    int addend_stride; // 0 for a bias
    int rows;
    DataType type;
};

/// A "column" is a row of the output: a token, or one expert of a token. Under Glu the matrices are gate and
/// up.
struct Products {
    Matrix matrices[max_group_matrices];
    int count;
    int width;
    int columns;
    const std::byte* input;
    int input_rows;
    int columns_per_input_row;
    const float* norm_weight; // may be null
    float epsilon;
    const int* experts; // one for each column, or null

    [[nodiscard]] __device__ int input_row(int column) const {
        return columns_per_input_row == 1 ? column : column / columns_per_input_row;
    }
};

/// Finds the matrix that `index` falls in when each takes up `ceil(rows / unit_rows)` indices, and makes
/// `index` relative to it.
__device__ inline const Matrix& locate(const Products& products, int unit_rows, int& index) {
    int matrix = 0;
    while (matrix + 1 < products.count && index >= ceil_div(products.matrices[matrix].rows, unit_rows)) {
        index -= ceil_div(products.matrices[matrix].rows, unit_rows);
        ++matrix;
    }
    return products.matrices[matrix];
}

inline bool is_gated(const MatMul& op) {
    return std::holds_alternative<GatedProduct>(op.products);
}

/// The number of runs of `unit_rows` output rows.
inline int count_units(const Products& products, const MatMul& op, int unit_rows) {
    int units = 0;
    for (int i = 0; i < (is_gated(op) ? 1 : products.count); ++i) {
        units += ceil_div(products.matrices[i].rows, unit_rows);
    }
    return units;
}

/// Calls `action.template operator()<Epilogue>()`.
template <class Action>
auto with_epilogue(const Products& products, const MatMul& op, Action&& action) {
    if (is_gated(op)) {
        return action.template operator()<Glu>();
    }
    for (int i = 0; i < products.count; ++i) {
        if (products.matrices[i].addend != nullptr) {
            return action.template operator()<Residual>();
        }
    }
    return action.template operator()<Plain>();
}

Products arguments_of(const Site& site, const MatMul& op);

Launch quantized_mat_vec(const Site& site, const MatMul& op, const Products& products);
Launch float_mat_vec(const MatMul& op, const Products& products);
Launches tensor_core_product(const Site& site, const MatMul& op, const Products& products);

} // namespace fuselab::engine::cuda
