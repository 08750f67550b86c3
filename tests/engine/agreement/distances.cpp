#include "tests/engine/agreement/distances.hpp"

#include "engine/base/error.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace fuselab::engine {
namespace {

double distance(std::span<const float> row, std::span<const float> reference) {
    const double mean =
        std::accumulate(reference.begin(), reference.end(), 0.0) / static_cast<double>(row.size());
    double error = 0;
    double spread = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
        error += (row[i] - reference[i]) * (row[i] - reference[i]);
        spread += (reference[i] - mean) * (reference[i] - mean);
    }
    return std::isnan(error / spread) ? std::numeric_limits<double>::infinity() : error / spread;
}

} // namespace

Distances::Distances(std::span<const float> logits, std::span<const float> reference, std::size_t tokens) {
    if (logits.size() != reference.size() || tokens <= decode_steps) {
        throw Error(ErrorKind::internal, "the logits do not cover one prompt and its decode steps");
    }
    const std::size_t width = logits.size() / tokens;
    for (std::size_t token = 0; token < tokens; ++token) {
        (token < tokens - decode_steps ? prompt_ : steps_)
            .push_back(
                distance(logits.subspan(token * width, width), reference.subspan(token * width, width)));
    }
    std::ranges::sort(prompt_);
    std::ranges::sort(steps_);
}

double Distances::quantile(double share) const {
    const auto of = [&](const std::vector<double>& sorted) {
        return sorted.at(static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1)));
    };
    return std::max(of(prompt_), of(steps_));
}

} // namespace fuselab::engine
