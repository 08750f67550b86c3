// Intervals for the mean of a series of log ratios, reported in percent.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"

#include <span>
#include <vector>

namespace fuselab::bench {

/// 100 (e^log_ratio - 1).
double percent_of_log(double log_ratio);

/// Whether the series varies less than real timings do. Intervals then use that floor in place of its spread.
bool too_steady(std::span<const double> log_ratios);

/// An anytime-valid t confidence sequence (Wang and Ramdas, arXiv:2310.03722): the chance that it ever misses
/// the true mean is at most `level`, however often one looks. The series must not be empty.
Estimate sequential_estimate(std::span<const double> log_ratios, double level);

/// The same promise, for a run that goes on until the half-width is `precision_percent`. An interval of that
/// one width needs fewer values than a sequence, which must be ready for any. It lies midway between the
/// means of the blocks that each arm led (Lindon and others, arXiv:2210.08589), so a leader's advantage is no
/// noise.
Estimate precise_estimate(const Both<std::vector<double>>& by_leader, double level, double precision_percent);

/// The spread of the blocks as `precise_estimate` sees it, in log units. Infinite while they are too few.
double deviation_by_leader(const Both<std::vector<double>>& by_leader);

/// The smallest half-width, in log units, that `precise_estimate` grants to so many blocks of that spread.
/// Infinite while they are too few.
double precision_in_reach(double deviation, int blocks, double level);

/// Student's t interval, valid only when the number of values was fixed beforehand.
Estimate fixed_size_estimate(std::span<const double> log_ratios, double level);

} // namespace fuselab::bench
