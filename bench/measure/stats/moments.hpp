// The mean and the spread of a sample.
#pragma once

#include <span>

namespace fuselab::bench {

/// Of at least one value.
double mean_of(std::span<const double> sample);

/// Of at least two values, with Bessel's correction.
double standard_deviation(std::span<const double> sample);

} // namespace fuselab::bench
