// What an arm is asked for logits of, and the file that it answers with. That is read a row at a time, since
// one row can take half a megabyte.
#pragma once

#include "bench/arms/drivers/session.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

using Tokens = std::vector<Token>;

enum class Purpose {
    batch_size,
    cell,        // the very shape that a cell times
    long_prompt, // a whole micro-batch and a ragged one after it
    text,
    sequences, // which an arm need not have
};

/// Tokens to feed `batch` at a time after a prefix, of which the last `rows` give logits.
struct Probe {
    Tokens prefix;
    Tokens tokens;
    int batch = 1;
    int rows = 0;
    int context = 0; // 0 for the one that was loaded
    int sequences = 1;
    Purpose purpose = Purpose::batch_size;
    int cell = 0; // Cell::id, for that purpose

    [[nodiscard]] int length() const { return static_cast<int>(tokens.size()); }
    /// The token that gives this row.
    [[nodiscard]] int token_of(int row) const { return length() - rows + row; }
    /// Of one of `tokens`, in its whole sequence.
    [[nodiscard]] int position(int token) const;
    /// "batch 4", or "batch 20 of 4 sequences".
    [[nodiscard]] std::string shape() const;
};

class LogitRows {
public:
    /// A worker that writes more rows than were asked for has its last ones taken. With a cut, the rows are
    /// those of a CutRecord.
    static Outcome<LogitRows> fetch(Session& session, const Probe& probe, std::optional<Cut> cut = {});

    [[nodiscard]] std::int64_t vocab() const { return answer_.shape.vocab; }
    [[nodiscard]] const std::vector<int>& cuts() const { return answer_.shape.cuts; }
    [[nodiscard]] bool wrote_extra_rows() const { return skipped_rows_ > 0; }
    /// One row after another.
    [[nodiscard]] std::vector<float> read(std::int64_t first_row, std::int64_t rows = 1) const;

private:
    LogitRows(LogitsFile answer, std::int64_t skipped_rows)
        : answer_(std::move(answer)), skipped_rows_(skipped_rows) {}

    LogitsFile answer_;
    std::int64_t skipped_rows_;
};

} // namespace fuselab::bench
