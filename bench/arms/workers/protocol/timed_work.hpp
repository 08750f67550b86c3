// The tokens that go into timed work, and the sample of logits that comes out, as docs/worker-protocol.md
// defines them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fuselab::bench {

/// The generator's first output from this state.
std::uint64_t splitmix64(std::uint64_t state);

/// For `count` positions from `first`.
std::vector<std::int32_t> seeded_tokens(std::uint64_t seed, std::int64_t first, std::int64_t count,
                                        std::int64_t vocabulary);

/// Fills the cache up to where timed work starts, so that it holds the same whatever came before.
inline constexpr std::uint64_t filling_seed = 0;

inline constexpr int sample_width = 32;

/// Appends `sample_width` logits, evenly spaced from the row's first to its last.
void add_sample(std::vector<float>& sample, std::span<const float> row);

} // namespace fuselab::bench
