// What two timings that were taken apart can say about each other.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"
#include "bench/import/compare/measurement.hpp"

namespace fuselab::bench::compare {

/// A file's repetitions share one process and one minute, so their spread leaves out what changes between
/// starts. Each interval is widened by this much on both sides. It is an allowance, not a measurement.
inline constexpr double between_starts_percent = 1;

/// Welch's interval for the ratio of the means at error rate `level`, plus the allowance. It is unbounded
/// when either side has no spread. Repetitions that a file does not count are taken as llama-bench's default
/// of 5.
Estimate unpaired_estimate(const Both<Measurement>& pair, double level);

/// A word on a first repetition that stands apart, or on repetitions that drift; empty for steady ones.
std::optional<std::string> unsteadiness(const Measurement& measurement);

} // namespace fuselab::bench::compare
