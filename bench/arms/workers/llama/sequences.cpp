#include "bench/arms/workers/llama/sequences.hpp"

#include <set>

namespace fuselab::bench::llama {

std::vector<int> Sequences::worth_watching() const {
    const std::set<int> chosen{0, count_ / 2, count_ - 1};
    return {chosen.begin(), chosen.end()};
}

llama_batch Sequences::spread(const llama_batch& one, int position) {
    if (count_ == 1) {
        return one;
    }
    const int total = one.n_tokens * count_;
    tokens_.resize(total);
    positions_.resize(total);
    ones_.assign(total, 1);
    ids_.resize(total);
    id_lists_.resize(total);
    wanted_.resize(total);
    for (int at = 0; at < total; ++at) {
        const int index = at % one.n_tokens;
        ids_[at] = at / one.n_tokens;
        id_lists_[at] = &ids_[at];
        const int distance = (ids_[at] - watched_ + count_) % count_;
        tokens_[at] = distance == 0 ? one.token[index] : (one.token[index] + distance) % vocab_;
        positions_[at] = position + index;
        wanted_[at] =
            one.logits == nullptr ? static_cast<std::int8_t>(index == one.n_tokens - 1) : one.logits[index];
    }
    llama_batch all = llama_batch_get_one(tokens_.data(), total);
    all.pos = positions_.data();
    all.n_seq_id = ones_.data();
    all.seq_id = id_lists_.data();
    all.logits = wanted_.data();
    return all;
}

int Sequences::row_of(int index) const {
    const int each = static_cast<int>(tokens_.size()) / count_;
    return count_ == 1 ? index : watched_ * each + (index < 0 ? each + index : index);
}

} // namespace fuselab::bench::llama
