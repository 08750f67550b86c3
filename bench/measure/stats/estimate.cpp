#include "bench/measure/stats/estimate.hpp"

#include "engine/base/error.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace fuselab::bench {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr double smallest_deviation = 1e-5;

/// The mixture's precision. It must be fixed in advance; this value needs close to the fewest blocks at every
/// level in use.
constexpr double prior_precision = 0.25;

/// Of a precise estimate's level, for its sequence and for the Student's interval that admits its fixed
/// width. Over all looks and at the worst spread, that width misses under three times as often as one such
/// interval, provided that the sequence is bounded first. This is computed, not proved.
constexpr double precise_share = 0.25;

/// Of the level, for a plain change's Student's interval at the first look. Each later look gets half as
/// much as the one before.
constexpr double plain_share = 0.1;

/// A few blocks cannot show how alike neighbours are. So the correlation that has been seen on an H100 is
/// assumed, with the weight of so many blocks, and the series moves it from there.
constexpr double assumed_correlation = 0.5;
constexpr double assumed_blocks = 20;
constexpr double highest_correlation = 0.8;

/// What the intervals need to know of a series.
struct Sample {
    double centre = 0;
    double deviation = unbounded; // of one value
    double weight = 1;            // for independent values, the centre's variance is that of one over this
    int degrees_of_freedom = 0;
    double correlation = 0; // of neighbours

    [[nodiscard]] double standard_error() const {
        const double inflation = (1 + correlation) / (1 - correlation);
        return std::max(deviation, smallest_deviation) * std::sqrt(inflation / weight);
    }
};

/// `seen` is the residuals' lag-1 correlation, which reads about 1 / blocks too low.
double allowed_correlation(double seen, double blocks) {
    const double sum = blocks * seen + 1 + assumed_blocks * assumed_correlation;
    return std::clamp(sum / (blocks + assumed_blocks), 0.0, highest_correlation);
}

/// The mean of the blocks that each arm led. For an arm that led none, that of the other's.
struct LeaderMeans {
    Both<double> means{};
    Both<int> blocks{};

    explicit LeaderMeans(std::span<const BlockChange> series) {
        if (series.empty()) {
            throw Error(ErrorKind::internal, "an estimate was asked of no values");
        }
        Both<double> sums{};
        for (const BlockChange& block : series) {
            sums[block.first] += block.log_ratio;
            ++blocks[block.first];
        }
        for (const Side side : both_sides) {
            const Side known = blocks[side] > 0 ? side : other(side);
            means[side] = sums[known] / blocks[known];
        }
    }

    [[nodiscard]] bool both_led() const { return blocks.base > 0 && blocks.patch > 0; }
};

enum class Advantage { taken_out, counted_as_noise };

Sample sample_of(std::span<const BlockChange> series, Advantage advantage) {
    const LeaderMeans led(series);
    const auto count = static_cast<double>(series.size());
    const bool has_two_means = led.both_led() && advantage == Advantage::taken_out;
    Sample sample{.centre = std::midpoint(led.means.base, led.means.patch),
                  .weight = led.both_led() ? 4.0 * led.blocks.base * led.blocks.patch / count : count,
                  .degrees_of_freedom = static_cast<int>(series.size()) - (has_two_means ? 2 : 1)};
    double squares = 0;
    double products = 0;
    double previous = 0;
    for (const BlockChange& block : series) {
        const double residual = block.log_ratio - (has_two_means ? led.means[block.first] : sample.centre);
        squares += residual * residual;
        products += residual * previous;
        previous = residual;
    }
    if (sample.degrees_of_freedom > 0) {
        sample.deviation = std::sqrt(squares / sample.degrees_of_freedom);
    }
    const bool has_spread = squares > count * smallest_deviation * smallest_deviation;
    sample.correlation = allowed_correlation(has_spread ? products / squares : 0, count);
    return sample;
}

double sequence_margin(const Sample& sample, double level) {
    if (sample.degrees_of_freedom < fewest_blocks - 1) {
        return unbounded;
    }
    const double shrinkage = prior_precision / (sample.weight + prior_precision);
    const double threshold = std::pow(level * level * shrinkage, 1.0 / (sample.degrees_of_freedom + 1));
    if (threshold <= shrinkage) {
        return unbounded;
    }
    return std::sqrt(sample.degrees_of_freedom * (1 - threshold) / (threshold - shrinkage)) *
           sample.standard_error();
}

double student_margin(const Sample& sample, double level) {
    return students_t(sample.degrees_of_freedom, level) * sample.standard_error();
}

/// The narrowest fixed margin that the sample supports.
double reach_of(const Sample& sample, double level) {
    const bool is_bounded = std::isfinite(sequence_margin(sample, precise_share * level));
    return is_bounded ? student_margin(sample, precise_share * level) : unbounded;
}

double precise_margin(const Sample& sample, double level, double precision_percent) {
    constexpr double hair = 1e-6; // so that rounding never widens the interval
    const double wanted = (1 - hair) * std::asinh(precision_percent / 100 / std::exp(sample.centre));
    const double margin = sequence_margin(sample, precise_share * level);
    return margin > wanted && reach_of(sample, level) <= wanted ? wanted : margin;
}

/// At a small level the sequence is unbounded for the first few looks, however clear the blocks are.
/// Student's interval never is. It is kept for plain changes, since starts that each land in one of two
/// layouts fool it.
double plain_margin(const Sample& sample, int blocks, double level) {
    constexpr int last_look = 20; // by which the sequence is bounded at any level
    if (blocks < fewest_blocks || blocks > last_look || !is_plain(percent_of_log(sample.centre))) {
        return unbounded;
    }
    return student_margin(sample, std::ldexp(plain_share * level, fewest_blocks - blocks));
}

} // namespace

double students_t(double degrees_of_freedom, double level) {
    // Boost would work in long double, whose set-up at the program's start aborts where that type is
    // emulated.
    using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
    using Distribution = boost::math::students_t_distribution<double, InDoubles>;
    return degrees_of_freedom < 1 ? unbounded
                                  : quantile(complement(Distribution(degrees_of_freedom), level / 2));
}

double mean_of(std::span<const double> sample) {
    return std::accumulate(sample.begin(), sample.end(), 0.0) / static_cast<double>(sample.size());
}

double standard_deviation(std::span<const double> sample) {
    const double mean = mean_of(sample);
    double squares = 0;
    for (const double value : sample) {
        squares += (value - mean) * (value - mean);
    }
    return std::sqrt(squares / static_cast<double>(sample.size() - 1));
}

double percent_of_log(double log_ratio) {
    return 100 * std::expm1(log_ratio);
}

bool is_plain(double change_percent) {
    constexpr double plain_ratio = 1.2;
    const double ratio = 1 + change_percent / 100;
    return ratio > plain_ratio || ratio < 1 / plain_ratio;
}

bool too_steady(std::span<const BlockChange> series) {
    return series.size() >= fewest_blocks &&
           sample_of(series, Advantage::counted_as_noise).deviation < smallest_deviation;
}

Estimate estimate_change(std::span<const BlockChange> series, double level,
                         std::optional<double> precision_percent) {
    const auto blocks = static_cast<int>(series.size());
    // The fewest blocks have no degree of freedom to spare for the leader.
    const Sample sample =
        sample_of(series, blocks > fewest_blocks ? Advantage::taken_out : Advantage::counted_as_noise);
    const double margin = std::min(plain_margin(sample, blocks, level),
                                   precision_percent ? precise_margin(sample, level, *precision_percent)
                                                     : sequence_margin(sample, level));
    Estimate estimate{.change_percent = percent_of_log(sample.centre)};
    if (const double high = percent_of_log(sample.centre + margin); std::isfinite(high)) {
        estimate.interval = Interval{percent_of_log(sample.centre - margin), high};
    }
    return estimate;
}

double deviation_by_leader(std::span<const BlockChange> series) {
    return sample_of(series, Advantage::taken_out).deviation;
}

double precision_in_reach(double deviation, int blocks, double level) {
    const auto count = static_cast<double>(blocks);
    return reach_of({.deviation = deviation,
                     .weight = count,
                     .degrees_of_freedom = blocks - 2,
                     .correlation = allowed_correlation(0, count)},
                    level);
}

bool long_blocks_differ(std::span<const BlockChange> usual, std::span<const BlockChange> long_blocks,
                        double tolerance) {
    if (usual.empty() || long_blocks.empty()) {
        return false;
    }
    const LeaderMeans led(usual);
    std::vector<double> gaps;
    for (const BlockChange& block : long_blocks) {
        gaps.push_back(block.log_ratio - led.means[block.first]);
    }
    const auto count = static_cast<double>(gaps.size());
    const double gap = std::abs(mean_of(gaps));
    const Sample sample = sample_of(usual, Advantage::taken_out);
    constexpr double negligible_share = 0.25; // of the change itself
    if (gap <= std::max(tolerance, negligible_share * std::abs(sample.centre))) {
        return false;
    }
    // One stray long block among others that agree lies a single standard error out.
    constexpr double own_errors = 1.5;
    if (gaps.size() > 1 && gap <= own_errors * standard_deviation(gaps) / std::sqrt(count)) {
        return false;
    }
    constexpr double false_alarms = 0.1;
    const double error = std::max(sample.deviation, smallest_deviation) *
                         std::sqrt(1 / count + 2 / static_cast<double>(usual.size()));
    return gap > students_t(sample.degrees_of_freedom, false_alarms) * error;
}

} // namespace fuselab::bench
