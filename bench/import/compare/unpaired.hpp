// What two timings that were taken apart can say about each other.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"
#include "bench/import/compare/measurement.hpp"

namespace fuselab::bench::compare {

/// With fewer, a machine that is busy half of the time too often spares one file and slows all of the other.
inline constexpr std::size_t telling_starts = 4;

/// An interval for the ratio of the means at error rate `level`. Repetitions share one process and one
/// minute, so only the means of `telling_starts` starts a side show how starts differ. With fewer the
/// interval is unbounded, unless both sides ran wholly on a GPU, whose starts are known to differ little.
Estimate unpaired_estimate(const Both<Measurement>& pair, double level);

/// A word on a first repetition that stands apart, or on repetitions that drift; empty for steady ones.
std::optional<std::string> unsteadiness(const Measurement& measurement);

} // namespace fuselab::bench::compare
