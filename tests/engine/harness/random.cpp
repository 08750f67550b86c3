#include "tests/engine/harness/random.hpp"

#include "engine/formats/quantize.hpp"

#include <algorithm>
#include <cmath>

namespace fuselab::engine {

std::int64_t Random::below(std::int64_t bound) {
    return static_cast<std::int64_t>(generator_() >> 4U) % bound;
}

float Random::between(float low, float high) {
    return low +
           (high - low) * static_cast<float>(generator_()) / static_cast<float>(std::minstd_rand::max());
}

std::vector<float> Random::values(std::int64_t count, float size) {
    std::vector<float> values(count);
    for (std::int64_t run = 0; run < count; run += 32) {
        const float scale = size * between(0.5F, 1.5F);
        const float mean = between(-0.25F, 0.25F);
        for (std::int64_t i = run; i < std::min(run + 32, count); ++i) {
            values[i] = scale * (mean + between(-1, 1));
        }
    }
    return values;
}

Bytes Random::matrix(const Tensor& weights) {
    // Quantizing is slow, so a large matrix is pieced together from a small pool.
    constexpr std::int64_t piece_values = 256;
    const std::int64_t pieces = std::min<std::int64_t>(weights.values() / piece_values + 1, 127);
    const float size = 1.6F / std::sqrt(static_cast<float>(weights.width));
    Bytes pool = quantized(weights.type, values(pieces * piece_values, size));
    if (weights.type == DataType::q2_0 || weights.type == DataType::pq2_0) {
        // These have a fourth code, which the quantizer never writes. Blocks open with their scale.
        for (std::size_t block = 0; block < pool.size(); block += layout_of(weights.type).block_bytes) {
            pool[block + 2 + below(16)] = static_cast<std::byte>(below(256));
        }
    }
    if (pool.size() >= weights.bytes()) {
        return {pool.begin(), pool.begin() + static_cast<std::ptrdiff_t>(weights.bytes())};
    }
    const std::size_t piece_bytes = bytes_of(weights.type, piece_values);
    Bytes bytes(weights.bytes());
    for (std::size_t start = 0; start < bytes.size(); start += piece_bytes) {
        std::memcpy(&bytes[start], &pool[below(pieces) * piece_bytes],
                    std::min(piece_bytes, bytes.size() - start));
    }
    return bytes;
}

} // namespace fuselab::engine
