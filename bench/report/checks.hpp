// The part of a report that says what the correctness checks found, and what they did not look at.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/run_report.hpp"

#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Of some checks of one kind: a failure, else one that did not pass, else the pass that changed most.
const Check& worst_of(std::span<const Check* const> checks);

/// A row for each check, then the end of the log of each arm that failed one by crashing. On a screen, many
/// checks that passed share a row, and the worst speaks for them. Empty without checks.
Document checks_section(const Run& run, Detail detail = Detail::full);

/// Derived from the checks that ran: "logits", "contexts beyond 512 tokens", "several slots". Never empty.
std::vector<std::string> not_covered(const Run& run);

/// "Not covered: ...", for the end of a report.
Paragraph not_covered_line(const Run& run);

} // namespace fuselab::bench
