#include "engine/backends/cuda/kernels/threads.cuh"

namespace fuselab::engine::cuda {
namespace {

std::vector<const void*>& symbols() {
    static std::vector<const void*> all;
    return all;
}

struct NoArguments {};

__global__ void note_last_turn(const NoArguments /*arguments*/) {
    await_predecessors();
}

} // namespace

std::span<const void* const> turn_log_symbols() {
    return symbols();
}

bool add_turn_log_symbol(const void* symbol) {
    symbols().push_back(symbol);
    return true;
}

Launch last_turn_launch() {
    return make_launch(note_last_turn, {{1}, warp_threads}, NoArguments{});
}

} // namespace fuselab::engine::cuda
