// Runs a model's MTP block behind its trunk. The block's cache is brought up to date lazily, a few positions
// at a time, so that in a round of speculation the catching up rides with the first draft.
#pragma once

#include "engine/runtime/sequence.hpp"

#include <map>
#include <vector>

namespace fuselab::engine {

class Drafter {
public:
    /// The programs and the sequence must outlive this object.
    Drafter(ProgramCache& programs, const Sequence& sequence, std::int64_t width);

    /// Positions of the sequence that the block's cache lacks.
    [[nodiscard]] std::int64_t lag() const { return sequence_.position() - known_; }

    /// Takes the hidden states of the batch by which the sequence has just advanced into these slots.
    void follow(std::span<const float> hidden, std::span<const std::int32_t> slots);

    /// After the sequence has.
    void roll_back();

    void catch_up();

    /// Guesses the `count` tokens after `next`, which is to be appended next. Valid until the next call.
    std::span<const Token> draft(Token next, std::int64_t count);

    static Batch catching_up(std::int64_t tokens) {
        return {.tokens = tokens, .logits = Logits::none, .stage = Stage::draft};
    }
    static Batch drafting(std::int64_t tokens) {
        return {.tokens = tokens, .greedy = true, .stage = Stage::draft};
    }

private:
    void caught_up();

    ProgramCache& programs_;
    const Sequence& sequence_;
    std::int64_t width_;
    std::int64_t known_ = 0;    // positions whose entries in the block's cache came from true hidden states
    std::vector<float> hidden_; // of the positions from `known_ - 1` to the last
    std::map<std::int32_t, std::vector<float>> at_slot_; // of the last token that each snapshot has seen
    std::vector<Token> drafts_;
};

} // namespace fuselab::engine
