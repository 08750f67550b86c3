// Brings an evaluation's token ids and position over from pinned host memory, a block for each tensor.
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

struct FetchArguments {
    Fetch fetches[max_fetches];
};

__global__ void fetch_inputs(const __grid_constant__ FetchArguments arguments) {
    await_predecessors();
    const Fetch& fetch = arguments.fetches[blockIdx.x];
    for (int i = threadIdx.x; i < fetch.words; i += blockDim.x) {
        static_cast<int*>(fetch.destination)[i] = static_cast<const int*>(fetch.source)[i];
    }
}

} // namespace

Launch fetch_launch(std::span<const Fetch> fetches) {
    FetchArguments arguments{};
    std::ranges::copy(fetches, arguments.fetches);
    return make_launch(fetch_inputs, {{static_cast<int>(fetches.size())}, 512}, arguments);
}

} // namespace fuselab::engine::cuda
