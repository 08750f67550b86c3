// Seeded token ids that are the same on every machine.
#pragma once

#include "bench/arms/drivers/session.hpp"

#include <algorithm>
#include <random>
#include <vector>

namespace fuselab::bench {

/// Leaves out the lowest and the highest ids, where vocabularies keep control tokens that were hardly
/// trained.
inline std::vector<Token> random_tokens(std::uint64_t seed, int count, std::int64_t vocab) {
    const std::int64_t end = std::min<std::int64_t>(vocab, 30000);
    const std::int64_t first = std::min<std::int64_t>(end / 8, 300);
    std::mt19937_64 random(seed); // its output is fixed by the standard, unlike a distribution's
    std::vector<Token> tokens(count);
    std::ranges::generate(tokens, [&] { return static_cast<Token>(first + random() % (end - first)); });
    return tokens;
}

} // namespace fuselab::bench
