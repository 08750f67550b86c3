#include "bench/measure/stats/estimate.hpp"

#include "bench/measure/stats/moments.hpp"
#include "engine/base/error.hpp"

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

/// Of a precise estimate's level, for its sequence and for the Student's interval that admits its fixed
/// width. Over all looks and at the worst spread, that width misses under three times as often as one such
/// interval, provided that the sequence is bounded first. This is computed, not proved.
constexpr double precise_share = 0.25;

/// What the intervals need to know of a series.
struct Sample {
    double centre = 0;
    double deviation = unbounded; // of one value
    double weight = 1;            // the centre's variance is that of one value over this
    int degrees_of_freedom = 0;

    [[nodiscard]] double standard_error() const {
        return std::max(deviation, smallest_deviation) / std::sqrt(weight);
    }
};

Sample sample_of(std::span<const double> series) {
    if (series.empty()) {
        throw Error(ErrorKind::internal, "an estimate was asked of no values");
    }
    return {.centre = mean_of(series),
            .deviation = series.size() > 1 ? standard_deviation(series) : unbounded,
            .weight = static_cast<double>(series.size()),
            .degrees_of_freedom = static_cast<int>(series.size()) - 1};
}

/// Midway between the means of two series, whose difference is thus no noise.
Sample sample_between(std::span<const double> one, std::span<const double> other) {
    if (one.empty() || other.empty()) {
        return sample_of(one.empty() ? other : one);
    }
    const int degrees_of_freedom = static_cast<int>(one.size() + other.size()) - 2;
    const double squares = squares_about_mean(one) + squares_about_mean(other);
    return {.centre = std::midpoint(mean_of(one), mean_of(other)),
            .deviation = degrees_of_freedom > 0 ? std::sqrt(squares / degrees_of_freedom) : unbounded,
            .weight = 4 / (1 / static_cast<double>(one.size()) + 1 / static_cast<double>(other.size())),
            .degrees_of_freedom = degrees_of_freedom};
}

/// The standard errors on each side of the sequence. Infinite while the evidence cannot bound the mean.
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

double sequence_margin(const Sample& sample, double level) {
    return multiplier(sample.weight, sample.degrees_of_freedom, level) * sample.standard_error();
}

double student_margin(const Sample& sample, double level) {
    if (sample.degrees_of_freedom < 1) {
        return unbounded;
    }
    const boost::math::students_t distribution(sample.degrees_of_freedom);
    return quantile(complement(distribution, level / 2)) * sample.standard_error();
}

/// The narrowest fixed margin that the sample supports.
double reach_of(const Sample& sample, double level) {
    const bool is_bounded = std::isfinite(sequence_margin(sample, precise_share * level));
    return is_bounded ? student_margin(sample, precise_share * level) : unbounded;
}

/// The margin that gives this half-width in percent, less a hair so that rounding never widens it.
double margin_for(double half_width_percent, double centre) {
    constexpr double hair = 1e-6;
    return (1 - hair) * std::asinh(half_width_percent / 100 / std::exp(centre));
}

Estimate estimate_around(double centre, double margin) {
    Estimate estimate{.change_percent = percent_of_log(centre)};
    if (const double high = percent_of_log(centre + margin); std::isfinite(high)) {
        estimate.interval = Interval{percent_of_log(centre - margin), high};
    }
    return estimate;
}

} // namespace

double percent_of_log(double log_ratio) {
    return 100 * std::expm1(log_ratio);
}

bool too_steady(std::span<const double> log_ratios) {
    return log_ratios.size() >= fewest_blocks && standard_deviation(log_ratios) < smallest_deviation;
}

Estimate sequential_estimate(std::span<const double> log_ratios, double level) {
    const Sample sample = sample_of(log_ratios);
    return estimate_around(sample.centre, sequence_margin(sample, level));
}

Estimate precise_estimate(const Both<std::vector<double>>& by_leader, double level,
                          double precision_percent) {
    const Sample sample = sample_between(by_leader.base, by_leader.patch);
    const double margin = sequence_margin(sample, precise_share * level);
    const double wanted = margin_for(precision_percent, sample.centre);
    const bool steps_down = margin > wanted && reach_of(sample, level) <= wanted;
    return estimate_around(sample.centre, steps_down ? wanted : margin);
}

double deviation_by_leader(const Both<std::vector<double>>& by_leader) {
    return sample_between(by_leader.base, by_leader.patch).deviation;
}

double precision_in_reach(double deviation, int blocks, double level) {
    return reach_of(
        {.deviation = deviation, .weight = static_cast<double>(blocks), .degrees_of_freedom = blocks - 2},
        level);
}

Estimate fixed_size_estimate(std::span<const double> log_ratios, double level) {
    const Sample sample = sample_of(log_ratios);
    return estimate_around(sample.centre, student_margin(sample, level));
}

} // namespace fuselab::bench
