#include "bench/import/compare/unpaired.hpp"

#include "bench/measure/stats/estimate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace fuselab::bench::compare {
namespace {

// Each interval is widened by one of these.
constexpr double drift_percent = 1;      // for what changes between one file's starts and the other's
constexpr double gpu_starts_percent = 4; // the most that two starts were seen to differ on an H100's host

constexpr double unsteady_spread = 0.05; // a deviation of this share of the mean

/// The span of the samples as a share of the smallest.
double relative_range(std::span<const double> samples) {
    const auto [lowest, highest] = std::ranges::minmax(samples);
    return highest / lowest - 1;
}

/// What one side adds to the uncertainty of the log ratio.
struct Doubt {
    double variance = 0;
    double count = 0; // of the values that it comes from
};

Doubt doubt_between_starts(const Measurement& measurement) {
    const auto count = static_cast<double>(measurement.starts.size());
    return {std::pow(standard_deviation(measurement.starts) / measurement.mean, 2) / count, count};
}

/// What disturbs a repetition can last for a whole start, so more repetitions do not shrink it.
Doubt doubt_within_a_start(const Measurement& measurement) {
    return {std::pow(*measurement.deviation / measurement.mean, 2),
            measurement.repetitions.value_or(default_repetitions)};
}

/// Welch's interval, widened by the allowance.
std::optional<Interval> interval_about(double change, const Both<Doubt>& doubts, double allowance_percent,
                                       double level) {
    double variance = 0;
    double uncertainty_of_variance = 0;
    for (const Side side : both_sides) {
        variance += doubts[side].variance;
        uncertainty_of_variance += std::pow(doubts[side].variance, 2) / (doubts[side].count - 1);
    }
    const double freedom = variance * variance / uncertainty_of_variance;
    if (!std::isfinite(freedom) || freedom <= 0) {
        return std::nullopt;
    }
    const double multiplier = students_t(freedom, level);
    const double reach = multiplier * std::sqrt(variance) + std::log1p(allowance_percent / 100);
    return Interval{percent_of_log(change - reach), percent_of_log(change + reach)};
}

} // namespace

Estimate unpaired_estimate(const Both<Measurement>& pair, double level) {
    const auto& [base, patch] = pair;
    const double change = base.unit == Unit::seconds ? std::log(base.mean) - std::log(patch.mean)
                                                     : std::log(patch.mean) - std::log(base.mean);
    Estimate estimate{percent_of_log(change)};
    if (std::min(base.starts.size(), patch.starts.size()) >= telling_starts) {
        estimate.interval = interval_about(change, {doubt_between_starts(base), doubt_between_starts(patch)},
                                           drift_percent, level);
    } else if (base.on_gpu && patch.on_gpu && base.deviation && patch.deviation) {
        estimate.interval = interval_about(change, {doubt_within_a_start(base), doubt_within_a_start(patch)},
                                           gpu_starts_percent, level);
    }
    return estimate;
}

std::optional<std::string> unsteadiness(const Measurement& measurement) {
    const std::span<const double> samples = measurement.samples;
    const double spread = measurement.deviation.value_or(0) / measurement.mean;
    if (spread < unsteady_spread) {
        return std::nullopt;
    }
    if (samples.size() > 2 && relative_range(samples.subspan(1)) < unsteady_spread) {
        return fmt::format(
            "the first repetition ({:.4g}) stands apart from the rest (about {:.4g}) and pulls the mean",
            samples[0], samples[1]);
    }
    return fmt::format("the repetitions drift or scatter by {:.0f}%, which hides any smaller change",
                       100 * spread);
}

} // namespace fuselab::bench::compare
