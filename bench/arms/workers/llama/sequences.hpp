// Several sequences decoded at once, as by llama-batched-bench's -npl. One of them is watched: it has the
// request's tokens and gives the logits. Each of the others has tokens of its own, so that a kernel which
// mixes sequences up changes the result.
#pragma once

#include <llama.h>

#include <cstdint>
#include <vector>

namespace fuselab::bench::llama {

class Sequences {
public:
    Sequences(int count, int vocab) : count_(count), vocab_(vocab), watched_(count - 1) {}

    [[nodiscard]] int count() const { return count_; }

    /// The first, a middle one and the last, as far as they differ.
    [[nodiscard]] std::vector<int> worth_watching() const;
    /// The cache must be empty.
    void watch(int sequence) { watched_ = sequence; }

    /// One sequence's batch, from `position` on, as a batch for all. It holds until the next call.
    llama_batch spread(const llama_batch& one, int position);

    /// Where the watched sequence's row of the last batch lies; -1 is its last.
    [[nodiscard]] int row_of(int index) const;

private:
    int count_;
    int vocab_;
    int watched_;
    std::vector<llama_token> tokens_;
    std::vector<llama_pos> positions_;
    std::vector<std::int32_t> ones_;
    std::vector<llama_seq_id> ids_;
    std::vector<llama_seq_id*> id_lists_;
    std::vector<std::int8_t> wanted_;
};

} // namespace fuselab::bench::llama
