#include "bench/stats/estimate.hpp"

#include "bench/stats/moments.hpp"
#include "diagnostics/error.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace fuselab::bench {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr double smallest_deviation = 1e-5;
constexpr int fewest_blocks = 4;

/// The mixture's precision. It must be fixed in advance; this value needs close to the fewest blocks at every
/// level in use.
constexpr double prior_precision = 0.25;

/// The estimate's variance is that of one value over `weight`.
double multiplier(double weight, int degrees_of_freedom, double level) {
    if (degrees_of_freedom < fewest_blocks - 1) {
        return unbounded;
    }
    const double shrinkage = prior_precision / (weight + prior_precision);
    const double threshold = std::pow(level * level * shrinkage, 1.0 / (degrees_of_freedom + 1));
    if (threshold <= shrinkage) {
        return unbounded;
    }
    return std::sqrt(degrees_of_freedom * (1 - threshold) / (threshold - shrinkage));
}

Estimate estimate_around(double centre, double deviation, double weight, double standard_errors) {
    Estimate estimate{.change_percent = percent_of_log(centre)};
    if (std::isinf(standard_errors)) {
        return estimate;
    }
    const double margin = standard_errors * std::max(deviation, smallest_deviation) / std::sqrt(weight);
    if (const double high = percent_of_log(centre + margin); std::isfinite(high)) {
        estimate.interval = Interval{percent_of_log(centre - margin), high};
    }
    return estimate;
}

void require_values(std::span<const double> series) {
    if (series.empty()) {
        throw Error(ErrorKind::internal, "an estimate was asked of no values");
    }
}

Estimate estimate_with(std::span<const double> series, double standard_errors) {
    require_values(series);
    const double deviation = series.size() > 1 ? standard_deviation(series) : unbounded;
    return estimate_around(mean_of(series), deviation, static_cast<double>(series.size()), standard_errors);
}

} // namespace

double percent_of_log(double log_ratio) {
    return 100 * std::expm1(log_ratio);
}

double sequence_multiplier(int blocks, double level) {
    return multiplier(blocks, blocks - 1, level);
}

bool too_steady(std::span<const double> log_ratios) {
    return log_ratios.size() >= fewest_blocks && standard_deviation(log_ratios) < smallest_deviation;
}

Estimate sequential_estimate(std::span<const double> log_ratios, double level) {
    return estimate_with(log_ratios, sequence_multiplier(static_cast<int>(log_ratios.size()), level));
}

Estimate sequential_midpoint(std::span<const double> one, std::span<const double> other, double level) {
    require_values(one);
    require_values(other);
    const int degrees_of_freedom = static_cast<int>(one.size() + other.size()) - 2;
    const double squares = squares_about_mean(one) + squares_about_mean(other);
    const double deviation = degrees_of_freedom > 0 ? std::sqrt(squares / degrees_of_freedom) : unbounded;
    const double weight = 4 / (1 / static_cast<double>(one.size()) + 1 / static_cast<double>(other.size()));
    return estimate_around(std::midpoint(mean_of(one), mean_of(other)), deviation, weight,
                           multiplier(weight, degrees_of_freedom, level));
}

Estimate fixed_size_estimate(std::span<const double> log_ratios, double level) {
    if (log_ratios.size() < 2) {
        return estimate_with(log_ratios, unbounded);
    }
    const boost::math::students_t distribution(static_cast<double>(log_ratios.size() - 1));
    return estimate_with(log_ratios, boost::math::quantile(distribution, 1 - level / 2));
}

} // namespace fuselab::bench
