#include "bench/checks/row_math.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace fuselab::bench {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_masked(float logit) {
    return logit == -std::numeric_limits<float>::infinity();
}

class Moments {
public:
    void add(double value) {
        ++count_;
        sum_ += value;
        squares_ += value * value;
        lowest_ = std::min(lowest_, value);
        highest_ = std::max(highest_, value);
    }

    [[nodiscard]] double mean() const { return sum_ / count_; }
    [[nodiscard]] double spread() const {
        return std::sqrt(std::max(0.0, squares_ / count_ - mean() * mean()));
    }
    [[nodiscard]] double farthest_from(double centre) const {
        return std::max(highest_ - centre, centre - lowest_);
    }
    [[nodiscard]] double highest() const { return highest_; }

private:
    double count_ = 0;
    double sum_ = 0;
    double squares_ = 0;
    double lowest_ = infinity;
    double highest_ = -infinity;
};

Moments moments_of(Row row) {
    Moments moments;
    for (const float logit : row) {
        if (!is_masked(logit)) {
            moments.add(logit);
        }
    }
    return moments;
}

double in_spreads(double distance, double spread) {
    return distance == 0 ? 0 : distance / spread;
}

double log_sum_exp(Row row) {
    const double top = std::ranges::max(row);
    double sum = 0;
    for (const float logit : row) {
        sum += std::exp(logit - top);
    }
    return top + std::log(sum);
}

std::ptrdiff_t top_token(Row row) {
    return std::ranges::max_element(row) - row.begin();
}

} // namespace

bool is_sound(Row row) {
    return std::ranges::all_of(row,
                               [](float logit) { return logit < std::numeric_limits<float>::infinity(); }) &&
           !std::ranges::all_of(row, is_masked);
}

RowDifference difference(Row base, Row patch) {
    if (std::memcmp(base.data(), patch.data(), base.size_bytes()) == 0) {
        return {};
    }
    const bool same_top = top_token(base) == top_token(patch);
    const Moments logits = moments_of(base);
    Moments differences;
    double weights = 0;
    double weighted_differences = 0;
    for (std::size_t token = 0; token < base.size(); ++token) {
        if (is_masked(base[token]) != is_masked(patch[token])) {
            return {false, same_top, infinity, infinity, infinity, infinity};
        }
        if (!is_masked(base[token])) {
            const double gap = static_cast<double>(base[token]) - patch[token];
            const double weight = std::exp(base[token] - logits.highest());
            differences.add(gap);
            weights += weight;
            weighted_differences += weight * gap;
        }
    }
    const double base_normaliser = logits.highest() + std::log(weights);
    return {.identical = false,
            .same_top = same_top,
            .error = in_spreads(differences.spread(), logits.spread()),
            .largest_error = in_spreads(differences.farthest_from(differences.mean()), logits.spread()),
            .largest_difference = differences.farthest_from(0),
            .divergence =
                std::max(0.0, weighted_differences / weights - base_normaliser + log_sum_exp(patch))};
}

PieceDifference piece_difference(Row base, Row patch) {
    constexpr double nothing = 1e-9; // the squared rounding of the stream that the result was added to
    double base_squares = nothing;
    double patch_squares = nothing;
    double error_squares = 0;
    for (std::size_t index = 0; index < base.size(); ++index) {
        const double before = base[index];
        const double after = patch[index];
        base_squares += before * before;
        patch_squares += after * after;
        error_squares += (after - before) * (after - before);
    }
    if (!std::isfinite(base_squares) || !std::isfinite(patch_squares)) {
        return {.error = std::isfinite(base_squares) ? infinity : 0};
    }
    // From the sizes alone, since a regression on one noisy result would take its noise for a loss.
    const double size_ratio = std::sqrt(patch_squares / base_squares);
    return {std::sqrt(error_squares / base_squares), size_ratio - 1, size_ratio};
}

double quantile(std::vector<double> values, double share) {
    const auto place =
        values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
    std::ranges::nth_element(values, place);
    return *place;
}

double shortfall(Row row, std::size_t token) {
    if (token >= row.size() || !is_sound(row)) {
        return infinity;
    }
    const Moments logits = moments_of(row);
    return in_spreads(logits.highest() - row[token], logits.spread());
}

double surprise(Row row, std::size_t token) {
    return token < row.size() ? log_sum_exp(row) - row[token] : infinity;
}

} // namespace fuselab::bench
