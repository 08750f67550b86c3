#include "bench/arms/workers/protocol/timed_work.hpp"

namespace fuselab::bench {

std::uint64_t splitmix64(std::uint64_t state) {
    state += 0x9E3779B97F4A7C15ULL;
    state = (state ^ (state >> 30U)) * 0xBF58476D1CE4E5B9ULL;
    state = (state ^ (state >> 27U)) * 0x94D049BB133111EBULL;
    return state ^ (state >> 31U);
}

std::vector<std::int32_t> seeded_tokens(std::uint64_t seed, std::int64_t first, std::int64_t count,
                                        std::int64_t vocabulary) {
    std::vector<std::int32_t> tokens(count);
    for (std::int32_t& token : tokens) {
        token = static_cast<std::int32_t>(splitmix64((seed << 32U) + first++) % vocabulary);
    }
    return tokens;
}

void add_sample(std::vector<float>& sample, std::span<const float> row) {
    for (std::size_t index = 0; index < sample_width; ++index) {
        sample.push_back(row[index * (row.size() - 1) / (sample_width - 1)]);
    }
}

} // namespace fuselab::bench
