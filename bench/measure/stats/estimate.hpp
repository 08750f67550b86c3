// Intervals for the mean of a series of blocks, reported in percent.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"

#include <optional>
#include <span>

namespace fuselab::bench {

/// Of at least one value.
double mean_of(std::span<const double> sample);

/// Of at least two values, with Bessel's correction.
double standard_deviation(std::span<const double> sample);

/// What one block shows. A series of them is in the order timed.
struct BlockChange {
    double log_ratio = 0;    // ln(base time / patch time)
    Side first = Side::base; // the arm that led
};

/// Before so many blocks no interval is bounded.
inline constexpr int fewest_blocks = 4;

/// 100 (e^log_ratio - 1).
double percent_of_log(double log_ratio);

/// Whether a change is far beyond any difference between two starts of one program.
bool is_plain(double change_percent);

/// Whether the series varies less than real timings do. Intervals then use that floor in place of its spread.
bool too_steady(std::span<const BlockChange> series);

/// An anytime-valid t confidence sequence (Wang and Ramdas, arXiv:2310.03722): the chance that it ever misses
/// the true mean is at most `level`, however often one looks. It lies midway between the means of the blocks
/// that each arm led (Lindon and others, arXiv:2210.08589), so a leader's advantage is no noise, and it
/// allows for neighbouring blocks being alike. The series must not be empty.
///
/// With `precision_percent` the promise is the same, for a run that goes on until that is the half-width. An
/// interval of that one width needs fewer blocks than a sequence, which must be ready for any.
Estimate estimate_change(std::span<const BlockChange> series, double level,
                         std::optional<double> precision_percent = std::nullopt);

/// The spread of the blocks apart from a leader's advantage, in log units. Infinite while they are too few.
double deviation_by_leader(std::span<const BlockChange> series);

/// The smallest precision, in log units, that so many independent blocks of that spread are granted. Infinite
/// while they are too few.
double precision_in_reach(double deviation, int blocks, double level);

/// Whether long blocks show another change than the usual ones do, by more than `tolerance` in log units and
/// more than noise explains. It is eager, since a false alarm only costs another long block.
bool long_blocks_differ(std::span<const BlockChange> usual, std::span<const BlockChange> long_blocks,
                        double tolerance);

/// The standard errors on each side of an interval that misses with the chance `level`.
double students_t(double degrees_of_freedom, double level);

} // namespace fuselab::bench
