// Activations to the forms of activations.cuh. Input and output never overlap.
#include "engine/backends/cuda/kernels/activations.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"

namespace fuselab::engine::cuda {
namespace {

struct ConvertArguments {
    const float* input;
    std::byte* output;
    int width;
    int rows;
};

/// A thread for each half of a group.
__global__ void quantize_q8_1(const ConvertArguments arguments) {
    take_turn();
    const int values = arguments.width * arguments.rows;
    const int half = blockIdx.x * blockDim.x + threadIdx.x;
    const bool inside = half < values / half_values;
    const QuantizedHalf quantized =
        quantize(inside ? HalfGroup::load(arguments.input + half * half_values) : HalfGroup{});
    if (inside) {
        quantized.store(QuantizedRows::in(arguments.output, values), half);
    }
}

/// A thread for each 16-byte piece of a row; x runs over the rows.
__global__ void convert_f16(const ConvertArguments arguments) {
    take_turn();
    const int row = blockIdx.x;
    const int piece = blockIdx.y * blockDim.x + threadIdx.x;
    if (piece * 8 >= arguments.width) {
        return;
    }
    const auto* source =
        reinterpret_cast<const float4*>(arguments.input + std::size_t{1} * row * arguments.width);
    const float4 low = source[2 * piece];
    const float4 high = source[2 * piece + 1];
    std::byte* panel = arguments.output + std::size_t{line_bytes} * arguments.rows * (piece / line_pieces);
    *reinterpret_cast<uint4*>(panel + swizzled_offset(row, piece % line_pieces)) = {
        pack_halves(low.x, low.y), pack_halves(low.z, low.w), pack_halves(high.x, high.y),
        pack_halves(high.z, high.w)};
}

} // namespace

Launches lower(const Site& site, const Convert& op) {
    const ConvertArguments arguments{site.at(op.input), site.at<std::byte>(op.output), site.width(op.input),
                                     site.rows(op.input)};
    switch (site.graph[op.output].type) {
    case DataType::q8_1: {
        constexpr int threads = 64;
        const int halves = arguments.width * arguments.rows / half_values;
        return {make_launch(quantize_q8_1, {{ceil_div(halves, threads)}, threads}, arguments)};
    }
    case DataType::f16: {
        constexpr int threads = 256;
        const Grid grid{{arguments.rows, ceil_div(arguments.width / 8, threads)}, threads};
        return {make_launch(convert_f16, grid, arguments)};
    }
    default:
        no_kernel_for("type of activation");
    }
}

} // namespace fuselab::engine::cuda
