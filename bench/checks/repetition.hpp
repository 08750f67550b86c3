// The check "repeat": a fresh start of the patch must give the same bits again. A race, or a read of memory
// that nothing wrote, can be too rare or too small for any limit, but it does not repeat itself.
#pragma once

#include "bench/checks/logits.hpp"

#include <functional>
#include <memory>

namespace fuselab::bench {

/// An arm's answers in later starts, held against those of its first.
class Repetition {
public:
    /// Both must outlive this object.
    Repetition(const Logits& first, std::span<const Probe> probes) : first_(first), probes_(probes) {}

    /// A fresh session that has loaded. The first is asked for all probes, and later ones only decode.
    void add(Session& session);

    /// Adds fresh starts until one differs, `most_starts` are counted, or `seconds` have passed.
    void go_on(const std::function<std::unique_ptr<Session>()>& start, int most_starts, double seconds);

    [[nodiscard]] int starts() const { return starts_; }
    [[nodiscard]] bool holds() const { return !failure_ && is_identical(latest_); }
    [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }
    [[nodiscard]] const LogitsComparison& latest() const { return latest_; }

private:
    const Logits& first_;
    std::span<const Probe> probes_;
    int starts_ = 1;
    LogitsComparison latest_;
    std::optional<Failure> failure_;
};

/// `base` is needed only where the patch's does not hold.
Check judge_repetition(const Repetition& base, const Repetition& patch, const Tolerance& tolerance,
                       bool may_vary);

/// Limits that excuse errors of the size of an arm's own `noise`, or those that `usual` would, and no more.
Tolerance allowing_for(const LogitsComparison& noise, Tolerance usual);

} // namespace fuselab::bench
