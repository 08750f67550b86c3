// What the matrix-product kernels share: their view of a MatMul.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/backends/cuda/kernels/tiles.cuh"

namespace fuselab::engine::cuda {

struct Matrix {
    const std::byte* weights;
    std::size_t expert_bytes;
    const float* addend; // may be null
    float* output;
    int addend_stride; // 0 for a bias
    int rows;
    int tile_bytes; // 0 unless quantized
    DataType type;

    /// With no addend or output yet.
    static Matrix of(const Tensor& tensor, const std::byte* weights = nullptr) {
        return {.weights = weights,
                .expert_bytes = packed_bytes(tensor.type, tensor.width, tensor.rows),
                .rows = static_cast<int>(tensor.rows),
                .tile_bytes = is_quantized(tensor.type) ? cuda::tile_bytes(tensor.type) : 0,
                .type = tensor.type};
    }
};

/// A "column" is a row of the output: a token, or one expert of a token. When gated, the matrices are gate
/// and up.
struct Products {
    Matrix matrices[max_group_matrices];
    int count;
    bool gated;
    bool converts; // a gated output goes straight to the type of the activation
    bool of_one_type;
    int width;
    int columns;
    const std::byte* input;
    int input_rows;
    int columns_per_input_row;
    const float* norm_weight; // may be null
    float epsilon;
    const int* experts; // one for each column, or null
    int stacked;        // how many there are to choose from, or 0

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

/// The number of runs of `unit_rows` output rows.
inline int count_units(const Products& products, int unit_rows) {
    int units = 0;
    for (int i = 0; i < (products.gated ? 1 : products.count); ++i) {
        units += ceil_div(products.matrices[i].rows, unit_rows);
    }
    return units;
}

/// Calls `action.template operator()<Family>()`. F16 and BF16 go with HighBit.
template <class Action>
auto with_family(const Products& products, Action&& action) {
    return is_low_bit(products.matrices[0].type) ? action.template operator()<LowBit>()
                                                 : action.template operator()<HighBit>();
}

Products arguments_of(const Site& site, const MatMul& op);

/// `float_mat_mul` takes widths that are multiples of this.
inline constexpr int float_mat_mul_step = 16;

Launch quantized_mat_vec(const Site& site, const MatMul& op, const Products& products);
Launch float_mat_vec(const MatMul& op, const Products& products);
Launch float_mat_mul(const Products& products);
Launches tensor_core_product(const Site& site, const Products& products);

} // namespace fuselab::engine::cuda
