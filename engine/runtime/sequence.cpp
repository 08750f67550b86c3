#include "engine/runtime/sequence.hpp"

#include "engine/base/error.hpp"
#include "engine/plan/verifier.hpp"

#include <algorithm>

namespace fuselab::engine {

std::span<const std::int32_t> Sequence::claim_slots(std::int64_t snapshots) {
    claimed_.clear();
    if (positions_.empty()) {
        return {};
    }
    for (std::int32_t slot = 0; slot < std::ssize(positions_); ++slot) {
        if (slot != slot_ && std::ranges::count(checkpoints_, slot) == 0) {
            claimed_.push_back(slot);
        }
    }
    if (std::ssize(claimed_) < snapshots) {
        throw Error(ErrorKind::internal, "a batch needs more snapshots than the state has room for");
    }
    std::ranges::sort(claimed_, {}, [&](std::int32_t slot) { return positions_[slot]; });
    claimed_.resize(snapshots);
    for (const std::int32_t slot : claimed_) {
        positions_[slot].reset();
    }
    claimed_.insert(claimed_.begin(), slot_);
    verify_slots(claimed_, std::ssize(positions_));
    return claimed_;
}

void Sequence::advance(std::span<const Token> tokens) {
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
    for (std::int64_t i = 1; i < std::ssize(claimed_); ++i) {
        slot_ = claimed_[i];
        positions_[slot_] = position() - (std::ssize(claimed_) - 1 - i);
    }
}

void Sequence::checkpoint() {
    if (slot_ != zeros && std::ranges::count(checkpoints_, slot_) == 0) {
        checkpoints_.push_back(slot_);
    }
    if (checkpoints_.size() > most_checkpoints_) {
        checkpoints_.pop_front();
    }
}

std::vector<Token> Sequence::roll_back(std::int64_t position) {
    std::int64_t held = position;
    if (!positions_.empty()) {
        for (std::optional<std::int64_t>& seen : positions_) {
            seen = seen > position ? std::nullopt : seen;
        }
        std::erase_if(checkpoints_, [&](std::int32_t slot) { return !positions_[slot]; });
        const auto latest = std::ranges::max_element(positions_);
        slot_ = *latest ? static_cast<std::int32_t>(latest - positions_.begin()) : zeros;
        held = latest->value_or(0);
    }
    std::vector<Token> again(tokens_.begin() + held, tokens_.begin() + position);
    tokens_.resize(held);
    return again;
}

} // namespace fuselab::engine
