// Sums over a token's experts and over a split's devices, a thread for each value of the output. They add in
// the order of the unfused graph, and agree with it bit for bit.
//
// In place: a thread reads its own value of every tensor before it writes it.
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

constexpr int sum_threads = 128;

struct RowSumArguments {
    const float* input;
    const float* weights; // may be null
    const float* addend;  // may be null
    float* output;
    int width;
    int terms;
    const float* shared; // may be null
    const float* shared_logits;
};

__device__ void sum_rows(const RowSumArguments& arguments) {
    take_turn();
    const int index = blockIdx.y * sum_threads + threadIdx.x;
    if (index >= arguments.width) {
        return;
    }
    const std::size_t own = static_cast<std::size_t>(blockIdx.x) * arguments.width + index;
    const float addend =
        arguments.addend != nullptr ? arguments.addend[own] : -0.0F; // x + -0 is x for every x
    const float shared = arguments.shared != nullptr
                             ? arguments.shared[own] * sigmoid(arguments.shared_logits[blockIdx.x])
                             : -0.0F;
    float sum = -0.0F;
#pragma unroll 8
    for (int term = 0; term < arguments.terms; ++term) {
        const std::size_t row = blockIdx.x * arguments.terms + term;
        sum += arguments.input[row * arguments.width + index] *
               (arguments.weights != nullptr ? arguments.weights[row] : 1.0F);
    }
    arguments.output[own] = sum + shared + addend;
}

__global__ void sum_rows_f32(const RowSumArguments arguments) {
    sum_rows(arguments);
}

__global__ void moe_reduce_f32(const RowSumArguments arguments) {
    sum_rows(arguments);
}

struct AllReduceArguments {
    const float* parts[max_reduce_parts];
    int count;
    const float* addend;
    float* output;
    int values;
};

template <bool Adds>
__global__ void allreduce_f32(const __grid_constant__ AllReduceArguments arguments) {
    take_turn();
    const int index = blockIdx.x * sum_threads + threadIdx.x;
    if (index >= arguments.values) {
        return;
    }
    const float addend = Adds ? arguments.addend[index] : -0.0F;
    float parts = -0.0F;
#pragma unroll 4
    for (int part = 0; part < arguments.count; ++part) {
        parts += arguments.parts[part][index];
    }
    arguments.output[index] = parts + addend;
}

} // namespace

Launches lower(const Site& site, const SumRows& op) {
    const RowSumArguments arguments{.input = site.at(op.input),
                                    .weights = site.at(op.weights),
                                    .addend = site.at(op.addend),
                                    .output = site.at(op.output),
                                    .width = site.width(op.output),
                                    .terms = site.rows(op.input) / site.rows(op.output),
                                    .shared = op.shared ? site.at(op.shared->values) : nullptr,
                                    .shared_logits = op.shared ? site.at(op.shared->logit) : nullptr};
    const Grid grid{{site.rows(op.output), ceil_div(arguments.width, sum_threads)}, sum_threads};
    return {
        make_launch(op.weights || op.addend || op.shared ? moe_reduce_f32 : sum_rows_f32, grid, arguments)};
}

Launches lower(const Site& site, const AllReduce& op) {
    AllReduceArguments arguments{.addend = site.at(op.addend),
                                 .output = site.at(op.output),
                                 .values = static_cast<int>(site.graph[op.output].values())};
    for (const TensorId part : op.parts) {
        arguments.parts[arguments.count++] = site.at(part);
    }
    const Grid grid{{ceil_div(arguments.values, sum_threads)}, sum_threads};
    return {make_launch(op.addend ? allreduce_f32<true> : allreduce_f32<false>, grid, arguments)};
}

} // namespace fuselab::engine::cuda
