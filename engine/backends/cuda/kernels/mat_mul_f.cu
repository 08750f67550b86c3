// F32 weights times many f32 columns, such as a router in a prompt. A block computes 32 rows by 32 columns,
// and its warps share out the width. Each value is split in two tf32 parts, so that three products on the
// tensor cores keep about 21 bits.
//
// In place over the addend: the thread that reads an element is the one that writes it.
#include "engine/backends/cuda/kernels/matmul.cuh"

namespace fuselab::engine::cuda {
namespace {

constexpr int square_side = 32;
constexpr int square_warps = 8;
constexpr int square_threads = square_warps * warp_threads;

/// Four adjacent values in each of a lane's four rows or columns, which are eight apart.
struct SplitLines {
    std::uint32_t high[4][4];
    std::uint32_t low[4][4];

    __device__ explicit SplitLines(const float4 (&lines)[4]) {
#pragma unroll
        for (int line = 0; line < 4; ++line) {
            const float values[] = {lines[line].x, lines[line].y, lines[line].z, lines[line].w};
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                high[line][i] = __float_as_uint(values[i]) & 0xffffe000U;
                low[line][i] = __float_as_uint(values[i] - __uint_as_float(high[line][i]));
            }
        }
    }
};

/// The order along the width does not matter, as long as both sides have the same.
__device__ void add_square(float (&sums)[2][4][4], const std::uint32_t (&rows)[4][4],
                           const std::uint32_t (&columns)[4][4]) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
#pragma unroll
        for (int strip = 0; strip < 2; ++strip) {
#pragma unroll
            for (int run = 0; run < 4; ++run) {
                float (&sum)[4] = sums[strip][run];
                asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
                    "{%8, %9}, {%0, %1, %2, %3};"
                    : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                    : "r"(rows[2 * strip][i]), "r"(rows[2 * strip + 1][i]), "r"(rows[2 * strip][i + 1]),
                      "r"(rows[2 * strip + 1][i + 1]), "r"(columns[run][i]), "r"(columns[run][i + 1]));
            }
        }
    }
}

__global__ void __launch_bounds__(square_threads, 2) mul_mat_f(const __grid_constant__ Products products) {
    __shared__ float partials[square_warps][square_side][square_side + 4];
    int row_block = blockIdx.x;
    const Matrix& matrix = locate(products, square_side, row_block);
    const int first_row = row_block * square_side;
    const int first_column = blockIdx.y * square_side;
    const int r = lane_index() / 4;
    const int q = lane_index() % 4;
    const int warp = warp_index();
    const auto load = [&](const std::byte* lines, int first, int count, int offset, float4(&loaded)[4]) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            const std::size_t line = min(first + 8 * i + r, count - 1);
            loaded[i] = *reinterpret_cast<const float4*>(
                lines + sizeof(float) * (line * products.width + offset + 4 * q));
        }
    };
    take_turn();

    float sums[2][4][4] = {};
#pragma unroll 2
    for (int offset = warp * float_mat_mul_step; offset < products.width;
         offset += square_warps * float_mat_mul_step) {
        float4 weights[4];
        float4 inputs[4];
        load(matrix.weights, first_row, matrix.rows, offset, weights);
        load(products.input, first_column, products.columns, offset, inputs);
        const SplitLines rows(weights);
        const SplitLines columns(inputs);
        add_square(sums, rows.low, columns.high);
        add_square(sums, rows.high, columns.low);
        add_square(sums, rows.high, columns.high);
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        partials[warp][i / 4 % 4 * 8 + 2 * q + i % 2][i / 16 * 16 + i / 2 % 2 * 8 + r] =
            sums[i / 16][i / 4 % 4][i % 4];
    }
    __syncthreads();

    const int row = first_row + lane_index();
    for (int own = warp; own < square_side; own += square_warps) {
        const std::size_t column = first_column + own;
        if (row < matrix.rows && column < products.columns) {
            float sum = 0;
            for (const auto& part : partials) {
                sum += part[own][lane_index()];
            }
            matrix.output[column * matrix.rows + row] =
                sum + (matrix.addend != nullptr ? matrix.addend[column * matrix.addend_stride + row] : 0);
        }
    }
}

} // namespace

Launch float_mat_mul(const Products& products) {
    const Grid grid{{count_units(products, square_side), ceil_div(products.columns, square_side)},
                    square_threads};
    return make_launch(mul_mat_f, grid, products);
}

} // namespace fuselab::engine::cuda
