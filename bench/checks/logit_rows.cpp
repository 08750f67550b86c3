#include "bench/checks/logit_rows.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {

int Probe::position(int token) const {
    const int run = batch / sequences;
    return static_cast<int>(prefix.size()) + token / batch * run + token % run;
}

std::string Probe::shape() const {
    return fmt::format("batch {}{}", batch, sequences > 1 ? fmt::format(" of {} sequences", sequences) : "");
}

Outcome<LogitRows> LogitRows::fetch(Session& session, const Probe& probe, std::optional<Cut> cut) {
    Outcome<LogitsFile> answer = session.logits(
        {probe.prefix, probe.tokens, probe.batch, probe.rows, probe.context, probe.sequences, cut});
    if (!answer) {
        return answer.failure();
    }
    const LogitsShape& shape = answer->shape;
    if (shape.sequences != probe.sequences) {
        return Failure{Status::unsupported, "it keeps one sequence only"};
    }
    if (cut && (shape.cuts.empty() || shape.vocab != fold_width)) {
        return Failure{Status::unsupported, "it found no layer to cut at"};
    }
    const std::int64_t due = cut ? (std::ssize(shape.cuts) + 1) * probe.length() : probe.rows;
    if (shape.rows < due || shape.vocab == 0) {
        return Failure{Status::crashed, fmt::format("it gave {} rows of {} logits where {} rows were due",
                                                    shape.rows, shape.vocab, due)};
    }
    if (answer->file.size() != sizeof(float) * shape.rows * shape.vocab) {
        return Failure{Status::crashed, fmt::format("its file of {} bytes does not hold {} rows of {} logits",
                                                    answer->file.size(), shape.rows, shape.vocab)};
    }
    const std::int64_t extra_rows = shape.rows - due;
    return LogitRows(std::move(*answer), extra_rows);
}

std::vector<float> LogitRows::read(std::int64_t first_row, std::int64_t rows) const {
    std::vector<float> values(rows * vocab());
    const std::uint64_t offset = (skipped_rows_ + first_row) * vocab() * sizeof(float);
    if (!answer_.file.read(offset, std::as_writable_bytes(std::span(values)))) {
        throw Error(ErrorKind::system, "an arm's file of logits was cut short while it was being read");
    }
    return values;
}

} // namespace fuselab::bench
