// Compares two arms' final logits for the same probes, and applies the tolerance.
#pragma once

#include "bench/checks/inputs.hpp"
#include "bench/checks/row_math.hpp"
#include "bench/checks/tolerance.hpp"
#include "bench/core/check.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct Logits {
    std::vector<LogitRows> rows;    // for each probe, up to the first that it failed at
    std::optional<Failure> failure; // which names the batch size
    double first_seconds = 0;       // that the first probe took

    /// The failure, unless it came at several sequences, which not every engine or model has.
    [[nodiscard]] std::optional<Failure> failure_within(std::span<const Probe> probes) const;
};

Logits fetch_logits(Session& session, std::span<const Probe> probes);

struct ProbeComparison {
    const Probe* probe = nullptr;
    Both<std::int64_t> vocab;               // there are no rows unless they are equal
    std::vector<RowDifference> rows;        // a row that is not sound in both arms counts as no difference
    int sound_rows = 0;                     // in both arms
    Both<std::optional<int>> first_unsound; // for the patch: where the base is sound
    Both<double> surprise;                  // of a text, summed over the tokens that follow the rows

    /// Of the first row that differs in any bit.
    [[nodiscard]] std::optional<int> first_difference() const;
};

using LogitsComparison = std::vector<ProbeComparison>;

/// Of the probes that both answered. It points into `probes`.
LogitsComparison compare_logits(const Logits& base, const Logits& patch, std::span<const Probe> probes);

bool is_identical(const LogitsComparison& compared);

/// The check "logits": passed, failed, or preexisting where the base's own logits are not numbers.
Check judge_logits(const LogitsComparison& compared, const Tolerance& tolerance,
                   const std::string& text_note = {});

/// A figure that is no finite number is left out: JSON and the database have no way to say it.
void set_figure(Check& check, const std::string& name, double value);

/// Where a check failed, and `what` it found there. The token is one of the probe's.
void set_fault(Check& check, CheckStatus status, const Probe& probe, int token, const std::string& what);

} // namespace fuselab::bench
