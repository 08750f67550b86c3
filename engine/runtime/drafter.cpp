#include "engine/runtime/drafter.hpp"

namespace fuselab::engine {

Drafter::Drafter(ProgramCache& programs, const Sequence& sequence, std::int64_t width)
    : programs_(programs),
      sequence_(sequence),
      width_(width),
      hidden_(width),
      at_slot_{{Sequence::zeros, hidden_}} {}

void Drafter::follow(std::span<const float> hidden, std::span<const std::int32_t> slots) {
    hidden_.insert(hidden_.end(), hidden.begin(), hidden.end());
    for (std::size_t i = 1; i < slots.size(); ++i) {
        const std::span<const float> row = hidden.last((slots.size() - i) * width_).first(width_);
        at_slot_[slots[i]].assign(row.begin(), row.end());
    }
}

void Drafter::roll_back() {
    if (lag() >= 0) {
        hidden_.resize((lag() + 1) * width_);
    } else {
        known_ = sequence_.position();
        hidden_ = at_slot_.at(sequence_.slot());
    }
}

void Drafter::caught_up() {
    hidden_.erase(hidden_.begin(), hidden_.end() - width_);
    known_ = sequence_.position();
}

void Drafter::catch_up() {
    if (lag() > 0) {
        programs_.run(catching_up(lag()), {.tokens = sequence_.tokens().subspan(known_),
                                           .position = known_,
                                           .previous = std::span(hidden_).first(lag() * width_)});
        caught_up();
    }
}

std::span<const Token> Drafter::draft(Token next, std::int64_t count) {
    if (lag() + 1 > most_vector_tokens) {
        catch_up();
    }
    std::vector<Token> tokens(sequence_.tokens().begin() + known_, sequence_.tokens().end());
    tokens.push_back(next);
    std::vector<float> previous = hidden_;
    drafts_.clear();
    for (std::int64_t position = known_; std::ssize(drafts_) < count;) {
        const Results results = programs_.run(drafting(std::ssize(tokens)),
                                              {.tokens = tokens, .position = position, .previous = previous});
        caught_up();
        position += std::ssize(tokens);
        tokens.assign(1, drafts_.emplace_back(results.choices.front()));
        previous.assign(results.hidden.begin(), results.hidden.end());
    }
    return drafts_;
}

} // namespace fuselab::engine
