#include "engine/backends/cuda/memory.hpp"

#include "engine/backends/cuda/handles.hpp"
#include "engine/base/error.hpp"
#include "engine/base/host_memory.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

/// For the driver's own needs and the rest of the system.
constexpr std::size_t host_reserve_bytes = std::size_t{1} << 30;

} // namespace

MemoryState MemoryState::now(bool shared_with_host) {
    MemoryState state{.shared_with_host = shared_with_host, .available_on_host = available_host_bytes()};
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&state.free_on_card, &total_bytes), "read a card's free memory");
    return state;
}

std::size_t MemoryState::usable_bytes() const {
    if (!shared_with_host) {
        return free_on_card;
    }
    return std::max(available_on_host.value_or(free_on_card), host_reserve_bytes) - host_reserve_bytes;
}

void MemoryState::require_room(std::size_t bytes) const {
    if (shared_with_host && bytes > usable_bytes()) {
        throw Error(
            ErrorKind::out_of_memory,
            fmt::format("cannot allocate {} bytes: the card shares the host's memory, which can spare {}",
                        bytes, usable_bytes()));
    }
}

} // namespace fuselab::engine::cuda
