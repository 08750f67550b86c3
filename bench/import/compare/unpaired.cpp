#include "bench/import/compare/unpaired.hpp"

#include "bench/measure/stats/estimate.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace fuselab::bench::compare {
namespace {

constexpr double default_repetitions = 5;
constexpr double unsteady_spread = 0.05; // a deviation of this share of the mean

/// The span of the samples as a share of the smallest.
double relative_range(std::span<const double> samples) {
    const auto [lowest, highest] = std::ranges::minmax(samples);
    return highest / lowest - 1;
}

} // namespace

Estimate unpaired_estimate(const Both<Measurement>& pair, double level) {
    const double direction = pair.base.unit == Unit::seconds ? -1 : 1;
    const double change = direction * (std::log(pair.patch.mean) - std::log(pair.base.mean));
    double variance = 0;
    double uncertainty_of_variance = 0;
    for (const Side side : both_sides) {
        const double count = pair[side].repetitions.value_or(default_repetitions);
        if (!pair[side].deviation || count < 2) {
            return {percent_of_log(change)};
        }
        const double own = std::pow(*pair[side].deviation / pair[side].mean, 2) / count;
        variance += own;
        uncertainty_of_variance += own * own / (count - 1);
    }
    const double freedom = variance * variance / uncertainty_of_variance;
    if (!std::isfinite(freedom) || freedom <= 0) {
        return {percent_of_log(change)};
    }
    const double multiplier = quantile(complement(boost::math::students_t(freedom), level / 2));
    const double reach = multiplier * std::sqrt(variance) + std::log1p(between_starts_percent / 100);
    return {percent_of_log(change), Interval{percent_of_log(change - reach), percent_of_log(change + reach)}};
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
