#include "bench/measure/stats/moments.hpp"

#include <cmath>
#include <numeric>

namespace fuselab::bench {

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

} // namespace fuselab::bench
