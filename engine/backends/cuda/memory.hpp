// How much a card can give. Some, such as the GB10, have one memory with the host: there CUDA counts the page
// cache as used, and an allocation that does not fit can hang the machine where another card would refuse it.
#pragma once

#include <cstddef>
#include <optional>

namespace fuselab::engine::cuda {

struct MemoryState {
    bool shared_with_host = false;
    std::size_t free_on_card = 0; // as CUDA reports it
    std::optional<std::size_t> available_on_host;

    /// Of the current card.
    static MemoryState now(bool shared_with_host);

    [[nodiscard]] std::size_t usable_bytes() const;

    /// Throws an out_of_memory Error where asking CUDA for that much would not be safe.
    void require_room(std::size_t bytes) const;
};

} // namespace fuselab::engine::cuda
