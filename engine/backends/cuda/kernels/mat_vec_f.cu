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

/// Fetched together, and for the first of them before the kernels ahead have finished.
constexpr int round_packets = 4;

template <int Columns>
struct RowSums {
    float dots[Columns] = {};
    float squares[Columns] = {};
};

/// This thread's share of one row's products, `Count` values at a time.
template <int Columns, bool Normalises, int Count, class Value>
__device__ __forceinline__ RowSums<Columns> sum_row(const Products& products, const Value* weights,
                                                    bool awaits) {
    using Floats = Packet<float, Count>;
    constexpr int stride = row_threads * Count;
    const bool weighted = Normalises && products.norm_weight != nullptr;
    const float* inputs[Columns];
#pragma unroll
    for (int column = 0; column < Columns; ++column) {
        const int row =
            products.input_row(min(static_cast<int>(blockIdx.y) * Columns + column, products.columns - 1));
        inputs[column] = reinterpret_cast<const float*>(products.input) + row * products.width;
    }
    RowSums<Columns> sums;
#pragma unroll 1
    for (int start = 0; start < products.width; start += round_packets * stride) {
        const int first = start + threadIdx.x * Count;
        const auto load = [&]<class Each>(const Each* row, int packet) {
            const int offset = first + packet * stride;
            return offset < products.width ? Packet<Each, Count>::load(row + offset) : Packet<Each, Count>{};
        };
        float factors[round_packets][Count];
#pragma unroll
        for (int packet = 0; packet < round_packets; ++packet) {
            const auto own = load(weights, packet);
            const Floats norm_weight = weighted ? load(products.norm_weight, packet) : Floats{};
#pragma unroll
            for (int i = 0; i < Count; ++i) {
                factors[packet][i] = weighted ? own[i] * norm_weight[i] : own[i];
            }
        }
        if (awaits && start == 0) {
            await_predecessors();
        }
#pragma unroll
        for (int column = 0; column < Columns; ++column) {
#pragma unroll
            for (int packet = 0; packet < round_packets; ++packet) {
                const Floats x = load(inputs[column], packet);
#pragma unroll
                for (int i = 0; i < Count; ++i) {
                    sums.dots[column] = fmaf(factors[packet][i], x[i], sums.dots[column]);
                    sums.squares[column] = fmaf(x[i], x[i], sums.squares[column]);
                }
            }
        }
    }
    return sums;
}

/// Thread c, for c below Columns, gets the product of column c.
template <int Columns, bool Normalises>
__device__ __forceinline__ float row_product(const Products& products, DataType type, const std::byte* row,
                                             bool awaits, float (&partials)[2][Columns][row_warps]) {
    const float inverse_width = 1.0F / static_cast<float>(products.width);
    const RowSums<Columns> sums = with_float(type, [&]<class Value>() {
        const auto* weights = reinterpret_cast<const Value*>(row);
        return products.width % 4 == 0 ? sum_row<Columns, Normalises, 4>(products, weights, awaits)
                                       : sum_row<Columns, Normalises, 1>(products, weights, awaits);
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
    return Normalises ? dot * rsqrtf(fmaf(squares, inverse_width, products.epsilon)) : dot;
}

template <int Columns, bool Normalises>
__global__ void __maxnreg__(Columns == 1 ? 64 : 128)
    mul_mat_vec_f(const __grid_constant__ Products products) {
    __shared__ float partials[2][2][Columns][row_warps]; // for each matrix, the products and the squares
    const bool gated = products.gated;
    int row = blockIdx.x;
    const Matrix& matrix = gated ? products.matrices[0] : locate(products, 1, row);
    const auto row_bytes = [&](const Matrix& of) {
        return (of.type == DataType::f32 ? 4 : 2) * products.width;
    };

    admit_successor();
    int expert = 0;
    if (products.experts != nullptr) {
        await_predecessors();
        expert = products.experts[blockIdx.y];
    } else {
#pragma unroll 1
        for (int offset = threadIdx.x * 64; offset < row_bytes(matrix); offset += row_threads * 64) {
            prefetch(matrix.weights + static_cast<std::size_t>(row) * row_bytes(matrix) + offset);
        }
    }
    float result = 0;
#pragma unroll 1
    for (int side = 0; side < (gated ? 2 : 1); ++side) {
        const Matrix& of = (&matrix)[side];
        const std::byte* weights =
            of.weights + expert * of.expert_bytes + static_cast<std::size_t>(row) * row_bytes(of);
        const float product = row_product<Columns, Normalises>(
            products, of.type, weights, side == 0 && products.experts == nullptr, partials[side]);
        result = side == 0 ? product : silu(result) * product;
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
