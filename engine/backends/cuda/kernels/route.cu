// Picks each token's experts, a warp for each token; and the largest of each row of logits.
#include "engine/backends/cuda/kernels/ranking.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

struct RouteArguments {
    const float* logits;
    int* experts;
    float* weights;
    int count;
    int chosen;
    bool renormalise;
};

__global__ void route_experts(const RouteArguments arguments) {
    take_turn();
    const int first = blockIdx.x * arguments.chosen;
    with_ranking(arguments.logits + blockIdx.x * arguments.count, arguments.count, [&](auto ranking) {
        int own_expert = 0;
        const float weight =
            ranking.choose(arguments.chosen, arguments.renormalise, [&](int slot, int expert) {
                own_expert = slot == lane_index() ? expert : own_expert;
            });
        if (lane_index() < arguments.chosen) {
            arguments.experts[first + lane_index()] = own_expert;
            arguments.weights[first + lane_index()] = weight;
        }
    });
}

constexpr int arg_max_threads = 512;

struct ArgMaxArguments {
    const float* input;
    int* output;
    int width;
    Ranked* candidates; // one from each block
    int* arrivals;
};

/// A vocabulary is too long for one block, so a row is dealt out to several and the last to finish compares
/// what they found.
__global__ void __launch_bounds__(arg_max_threads) arg_max_f32(const ArgMaxArguments arguments) {
    __shared__ int keys[warp_threads];
    __shared__ int indices[warp_threads];
    take_turn();
    const float* row = arguments.input + static_cast<std::size_t>(blockIdx.x) * arguments.width;
    Ranked best;
#pragma unroll 8
    for (int i = blockIdx.y * arg_max_threads + threadIdx.x; i < arguments.width;
         i += gridDim.y * arg_max_threads) {
        best.consider(sort_key(row[i]), i);
    }
    best = warp_best(best);
    if (lane_index() == 0) {
        keys[threadIdx.x / warp_threads] = best.key;
        indices[threadIdx.x / warp_threads] = best.index;
    }
    __syncthreads();
    const bool has_warp = lane_index() < arg_max_threads / warp_threads;
    best = warp_best(has_warp ? Ranked{keys[lane_index()], indices[lane_index()]} : Ranked{});

    if (gridDim.y > 1) {
        Ranked* candidates = arguments.candidates + blockIdx.x * gridDim.y;
        if (threadIdx.x == 0) {
            candidates[blockIdx.y] = best;
        }
        if (!arrives_last(arguments.arrivals[blockIdx.x], gridDim.y)) {
            return;
        }
        best = warp_best(lane_index() < static_cast<int>(gridDim.y) ? candidates[lane_index()] : Ranked{});
    }
    if (threadIdx.x == 0) {
        arguments.output[blockIdx.x] = best.index;
    }
}

/// Many rows fill the card by themselves.
int blocks_per_row(const Tensor& input) {
    const int wanted = ceil_div(static_cast<int>(input.width), 8 * arg_max_threads);
    return input.rows > warp_threads ? 1 : std::min(wanted, warp_threads);
}

} // namespace

Launches lower(const Site& site, const Route& op) {
    const RouteArguments arguments{site.at(op.logits),    site.at<int>(op.experts), site.at(op.weights),
                                   site.width(op.logits), site.width(op.experts),   op.renormalise};
    return {make_launch(route_experts, {{site.rows(op.logits)}, warp_threads}, arguments)};
}

std::size_t workspace_bytes(const Graph& graph, const ArgMax& op) {
    return sizeof(Ranked) * graph[op.input].rows * blocks_per_row(graph[op.input]);
}

Launches lower(const Site& site, const ArgMax& op) {
    const ArgMaxArguments arguments{site.at(op.input), site.at<int>(op.output), site.width(op.input),
                                    reinterpret_cast<Ranked*>(site.workspace), site.arrivals};
    const Grid grid{{site.rows(op.input), blocks_per_row(site.graph[op.input])}, arg_max_threads};
    return {make_launch(arg_max_f32, grid, arguments)};
}

} // namespace fuselab::engine::cuda
