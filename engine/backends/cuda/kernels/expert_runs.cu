// A counting sort by one block, with a thread for each expert. The order within an expert varies from run to
// run, and no result depends on it.
#include "engine/backends/cuda/kernels/expert_runs.cuh"
#include "engine/backends/cuda/kernels/threads.cuh"

#include <cub/block/block_scan.cuh>

namespace fuselab::engine::cuda {
namespace {

struct SortArguments {
    const int* experts;
    int columns;
    int run_columns;
    ExpertRuns sorted;
};

__global__ void __launch_bounds__(max_experts) sort_by_expert(const SortArguments arguments) {
    using Scan = cub::BlockScan<int, max_experts>;
    __shared__ Scan::TempStorage scratch[2];
    __shared__ int cursors[max_experts];
    const int expert = threadIdx.x;
    cursors[expert] = 0;
    take_turn();
    __syncthreads();
    for (int column = threadIdx.x; column < arguments.columns; column += max_experts) {
        atomicAdd(&cursors[arguments.experts[column]], 1);
    }
    __syncthreads();

    const int count = cursors[expert];
    int first = 0;
    int run = 0;
    int runs = 0;
    Scan(scratch[0]).ExclusiveSum(count, first);
    Scan(scratch[1]).ExclusiveSum(ceil_div(count, arguments.run_columns), run, runs);
    for (int done = 0; done < count; done += arguments.run_columns) {
        arguments.sorted.runs[run++] = {expert, first + done, min(arguments.run_columns, count - done)};
    }
    if (expert == 0) {
        *arguments.sorted.count = runs;
    }
    cursors[expert] = first;
    __syncthreads();
    for (int column = threadIdx.x; column < arguments.columns; column += max_experts) {
        arguments.sorted.columns[atomicAdd(&cursors[arguments.experts[column]], 1)] = column;
    }
}

} // namespace

Launch sort_by_expert_launch(const int* experts, int columns, int run_columns, ExpertRuns runs) {
    return make_launch(sort_by_expert, {{1}, max_experts},
                       SortArguments{experts, columns, run_columns, runs});
}

} // namespace fuselab::engine::cuda
