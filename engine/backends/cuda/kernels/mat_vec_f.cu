// Unquantized weights times f32 columns, in f32 throughout. A block computes one output row for a few
// columns, which spreads even a router's hundred rows over the whole card.
//
// In place over the addend: the thread that reads an element is the one that writes it.
#include "engine/backends/cuda/kernels/floats.cuh"
#include "engine/backends/cuda/kernels/matmul.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

constexpr int row_warps = 4;
constexpr int row_threads = row_warps * warp_threads;

template <int Columns>
struct RowSums {
    float dots[Columns] = {};
    float squares[Columns] = {};
};

/// This thread's share of one row's products, `Count` values at a time.
template <int Columns, bool Normalises, int Count, class Value>
__device__ RowSums<Columns> sum_row(const Products& products, const Value* weights) {
    using Floats = Packet<float, Count>;
    RowSums<Columns> sums;
#pragma unroll(Columns == 1 ? 4 : 1)
    for (int first = threadIdx.x * Count; first < products.width; first += row_threads * Count) {
        const auto packet = Packet<Value, Count>::load(weights + first);
        const bool weighted = Normalises && products.norm_weight != nullptr;
        const Floats norm_weight = weighted ? Floats::load(products.norm_weight + first) : Floats{};
#pragma unroll
        for (int column = 0; column < Columns; ++column) {
            const int row = products.input_row(
                min(static_cast<int>(blockIdx.y) * Columns + column, products.columns - 1));
            const Floats x =
                Floats::load(reinterpret_cast<const float*>(products.input) + row * products.width + first);
#pragma unroll
            for (int i = 0; i < Count; ++i) {
                sums.dots[column] =
                    fmaf(packet[i], weighted ? x[i] * norm_weight[i] : x[i], sums.dots[column]);
                sums.squares[column] = fmaf(x[i], x[i], sums.squares[column]);
            }
        }
    }
    return sums;
}

/// Thread c, for c below Columns, gets the product of column c.
template <int Columns, bool Normalises>
__device__ __noinline__ float row_product(const Products& products, DataType type, const std::byte* row) {
    __shared__ float partials[2][Columns][row_warps];
    const RowSums<Columns> sums = with_float(type, [&]<class Value>() {
        const auto* weights = reinterpret_cast<const Value*>(row);
        return products.width % 4 == 0 ? sum_row<Columns, Normalises, 4>(products, weights)
                                       : sum_row<Columns, Normalises, 1>(products, weights);
    });
#pragma unroll
    for (int column = 0; column < Columns; ++column) {
        const float dot = warp_sum(sums.dots[column]);
        const float squares = Normalises ? warp_sum(sums.squares[column]) : 0;
        if (lane_index() == 0) {
            partials[0][column][threadIdx.x / warp_threads] = dot;
            partials[1][column][threadIdx.x / warp_threads] = squares;
        }
    }
    __syncthreads();
    float dot = 0;
    float squares = 0;
    for (int warp = 0; warp < row_warps; ++warp) {
        dot += partials[0][threadIdx.x % Columns][warp];
        squares += partials[1][threadIdx.x % Columns][warp];
    }
    __syncthreads();
    return Normalises ? dot * rsqrtf(squares / static_cast<float>(products.width) + products.epsilon) : dot;
}

template <int Columns, bool Normalises>
__global__ void __launch_bounds__(row_threads) mul_mat_vec_f(const __grid_constant__ Products products) {
    const bool gated = products.gated;
    int row = blockIdx.x;
    const Matrix& matrix = gated ? products.matrices[0] : locate(products, 1, row);
    const auto row_bytes = [&](const Matrix& of) {
        return (of.type == DataType::f32 ? 4 : 2) * products.width;
    };

    admit_successor();
    if (products.experts == nullptr) {
        for (int offset = threadIdx.x * 64; offset < row_bytes(matrix); offset += row_threads * 64) {
            prefetch(matrix.weights + static_cast<std::size_t>(row) * row_bytes(matrix) + offset);
        }
    }
    await_predecessors();

    const int expert = products.experts != nullptr ? products.experts[blockIdx.y] : 0;
    const auto product = [&](const Matrix& of) {
        const std::byte* weights =
            of.weights + expert * of.expert_bytes + static_cast<std::size_t>(row) * row_bytes(of);
        return row_product<Columns, Normalises>(products, of.type, weights);
    };
    float result = product(matrix);
    if (gated) {
        result = silu(result) * product(products.matrices[1]);
    }
    const std::size_t column = blockIdx.y * Columns + threadIdx.x;
    if (threadIdx.x < Columns && column < products.columns) {
        if (matrix.addend != nullptr) {
            result += matrix.addend[column * matrix.addend_stride + row];
        }
        matrix.output[column * matrix.rows + row] = result;
    }
}

template <int Columns>
Launch launch_for(const MatMul& op, const Products& products) {
    const Grid grid{{count_units(products, 1), ceil_div(products.columns, Columns)}, row_threads};
    return make_launch(op.norm ? mul_mat_vec_f<Columns, true> : mul_mat_vec_f<Columns, false>, grid,
                       products);
}

} // namespace

Launch float_mat_vec(const MatMul& op, const Products& products) {
    return op.experts || products.columns == 1 ? launch_for<1>(op, products) : launch_for<4>(op, products);
}

} // namespace fuselab::engine::cuda
