// Looks tokens up in a table of any weight type, a thread for each value.
#include "engine/backends/cuda/kernels/dequantize.cuh"
#include "engine/backends/cuda/kernels/floats.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"

namespace fuselab::engine::cuda {
namespace {

struct EmbedArguments {
    const std::byte* table;
    DataType type;
    int width;
    const int* tokens;
    float* output;
};

__device__ float table_value(const EmbedArguments& arguments, std::size_t row, int index) {
    if (!is_tiled(arguments.type)) {
        return with_float(arguments.type, [&]<class Value>() {
            return static_cast<float>(
                reinterpret_cast<const Value*>(arguments.table)[row * arguments.width + index]);
        });
    }
    float value = 0;
    with_tile<AnyTile>(arguments.type, [&]<class Tile>() {
        const Tile* strip = reinterpret_cast<const Tile*>(arguments.table) +
                            row / strip_rows * ceil_div(arguments.width, tile_values);
        value = dequantize_value(strip[index / tile_values], row % strip_rows, index % tile_values);
    });
    return value;
}

__global__ void get_rows(const __grid_constant__ EmbedArguments arguments) {
    take_turn();
    const std::size_t row = blockIdx.x;
    const int index = blockIdx.y * blockDim.x + threadIdx.x;
    if (index < arguments.width) {
        arguments.output[row * arguments.width + index] =
            table_value(arguments, arguments.tokens[row], index);
    }
}

} // namespace

Launches lower(const Site& site, const Embed& op) {
    constexpr int threads = 256;
    const EmbedArguments arguments{site.addresses[op.table], site.graph[op.table].type, site.width(op.table),
                                   site.at<int>(op.tokens), site.at(op.output)};
    return {make_launch(get_rows, {{site.rows(op.output), ceil_div(arguments.width, threads)}, threads},
                        arguments)};
}

} // namespace fuselab::engine::cuda
