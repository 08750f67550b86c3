// The state of one sequence, as the host knows it: its tokens, and which snapshot of the recurrent state is
// in which slot. A KV cache needs no more than the count of tokens, since each position has a row of its own.
#pragma once

#include "engine/runtime/program_cache.hpp"

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

namespace fuselab::engine {

class Sequence {
public:
    /// The slot of the state before any token, which takes no memory.
    static constexpr std::int32_t zeros = -1;

    /// With no slots all the state is in caches.
    Sequence(std::int64_t slots, std::int64_t checkpoints)
        : positions_(slots), most_checkpoints_(checkpoints) {}

    [[nodiscard]] std::span<const Token> tokens() const { return tokens_; }
    [[nodiscard]] std::int64_t position() const { return std::ssize(tokens_); }

    /// That holds the state at the position.
    [[nodiscard]] std::int32_t slot() const { return slot_; }

    /// The slots for a batch, as ops.hpp has them; none if there are none. What they held is forgotten, the
    /// oldest first, so a batch that fails leaves no false snapshot. Valid until the next call.
    std::span<const std::int32_t> claim_slots(std::int64_t snapshots);

    /// Records that the batch has run.
    void advance(std::span<const Token> tokens);

    /// Keeps the state at the position until a rollback passes it, or until later checkpoints need its room.
    void checkpoint();

    /// Forgets the tokens from `position` on, and goes back to the last state that is held at or before it.
    /// Returns the tokens from there to `position`, which must be evaluated again.
    [[nodiscard]] std::vector<Token> roll_back(std::int64_t position);

private:
    std::vector<Token> tokens_;
    std::vector<std::optional<std::int64_t>> positions_; // by slot: how many tokens its snapshot has seen
    std::int32_t slot_ = zeros;
    std::vector<std::int32_t> claimed_;
    std::deque<std::int32_t> checkpoints_; // the oldest first
    std::size_t most_checkpoints_;
};

} // namespace fuselab::engine
