// The Hadamard transform, with a norm before it and a conversion after. A thread takes four adjacent values
// and a block whole spans; the stages that reach beyond a warp go through shared memory.
//
// In place: a thread writes the values that it read, and a norm's row then belongs to one block.
#include "engine/backends/cuda/kernels/butterflies.cuh"
#include "engine/backends/cuda/kernels/output_rows.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

struct HadamardArguments {
    const float* input;
    bool normalises;
    const float* norm_weight; // may be null
    float epsilon;
    const float* signs; // may be null
    int span;
    OutputRows output;
};

__device__ float norm_scale(const float* row, int width, float epsilon) {
    __shared__ float partials[warp_threads];
    float squares = 0;
#pragma unroll 8
    for (int index = 4 * threadIdx.x; index < width; index += 4 * blockDim.x) {
        const Quad quad = Quad::load(row + index);
        squares = dot(quad, quad, squares);
    }
    return 1.0F / sqrtf(block_sum(squares, partials) / static_cast<float>(width) + epsilon);
}

__global__ void __launch_bounds__(max_mixing_span / 4)
    hadamard_f32(const __grid_constant__ HadamardArguments arguments) {
    extern __shared__ Quad exchanged[];
    const int width = arguments.output.width;
    const float* row = arguments.input + static_cast<std::size_t>(blockIdx.x) * width;
    const auto factors = [&](const float* weight, int index) {
        return weight != nullptr && index < width ? Quad::load(weight + index) : Quad{{1, 1, 1, 1}};
    };
    int index = 4 * (blockIdx.y * blockDim.x + threadIdx.x);
    admit_successor();
    Quad weight = factors(arguments.norm_weight, index);
    Quad signs = factors(arguments.signs, index);
    await_predecessors();

    Quad quad = index < width ? Quad::load(row + index) : Quad{};
    const float scale = arguments.normalises ? norm_scale(row, width, arguments.epsilon) : 1.0F;
    for (int turn = 0;;) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            quad.values[i] = quad[i] * scale * weight[i] * signs[i];
        }
        mix_in_warp(quad, arguments.span);
        // Stages take turns with two halves of the memory, which spares each a second barrier.
        for (int distance = warp_threads; 4 * distance < arguments.span; distance *= 2, turn ^= 1) {
            Quad* quads = exchanged + turn * blockDim.x;
            quads[threadIdx.x] = quad;
            __syncthreads();
            const Quad other = quads[threadIdx.x ^ distance];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                quad.values[i] = (threadIdx.x & distance) == 0 ? quad[i] + other[i] : other[i] - quad[i];
            }
        }
        arguments.output.store(blockIdx.x, index, scaled(quad, mixing_scale(arguments.span)), index < width);

        index += 4 * gridDim.y * blockDim.x;
        if (index - 4 * static_cast<int>(threadIdx.x) >= width) {
            return;
        }
        weight = factors(arguments.norm_weight, index);
        signs = factors(arguments.signs, index);
        quad = index < width ? Quad::load(row + index) : Quad{};
    }
}

} // namespace

Launches lower(const Site& site, const Hadamard& op) {
    const HadamardArguments arguments{.input = site.at(op.input),
                                      .normalises = op.norm.has_value(),
                                      .norm_weight = op.norm ? site.at(op.norm->weight) : nullptr,
                                      .epsilon = op.norm ? op.norm->epsilon : 0,
                                      .signs = site.at(op.mixing.signs),
                                      .span = static_cast<int>(op.mixing.span),
                                      .output = OutputRows::of(site, op.output)};
    const int threads = std::max(arguments.span / 4, 256);
    const int rows = arguments.output.rows;
    // Each block works out the norm of its whole row, which is worth repeating only while the card has room.
    const bool whole_rows =
        op.norm && (rows > site.card.multiprocessors || arguments.input == site.at(op.output));
    const Grid grid{{rows, whole_rows ? 1 : ceil_div(arguments.output.width, 4 * threads)},
                    threads,
                    arguments.span > warp_values ? 2 * threads * sizeof(Quad) : 0};
    return {make_launch(hadamard_f32, grid, arguments)};
}

} // namespace fuselab::engine::cuda
