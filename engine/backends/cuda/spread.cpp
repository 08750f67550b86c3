#include "engine/backends/cuda/spread.hpp"

#include <algorithm>
#include <utility>

namespace fuselab::engine::cuda {

void Spreader::spread(Launch& launch, const Card& card) {
    Grid& grid = launch.grid;
    const int blocks = grid.blocks.x * grid.blocks.y * grid.blocks.z;
    const int taken = std::exchange(taken_multiprocessors_, launch.leaves_no_room ? blocks : 0);
    if (launch.filling_threads == 0) {
        return;
    }
    constexpr std::size_t fixed_bytes = 4096; // a block's own variables, and what the driver keeps for it
    const std::size_t half = card.shared_bytes_per_block / 2;
    const bool is_large = grid.shared_bytes + fixed_bytes > half;
    const bool has_room = blocks + (launch.start == Start::at_once ? taken : 0) <= card.multiprocessors;
    const bool is_its_turn = !last_took_shared_memory_ || launch.start == Start::after_the_last;
    last_took_shared_memory_ = is_large || (has_room && is_its_turn);
    if (last_took_shared_memory_) {
        grid.shared_bytes = std::max(grid.shared_bytes, half);
    } else if (has_room) {
        grid.threads = launch.filling_threads;
    }
}

} // namespace fuselab::engine::cuda
