// Folds a model's RoPE base and context scaling into one frequency for each pair of a head, so that kernels
// know of no scaling scheme.
#pragma once

#include "engine/models/file/hyperparameters.hpp"

#include <span>
#include <vector>

namespace fuselab::engine {

struct RopeTable {
    std::vector<float> frequencies; // radians a position
    float magnitude = 1;
};

/// Knows linear scaling, YaRN, and Llama 3's `divisors`, of which there is one for each pair or none. Throws
/// a bad_input Error for another scheme.
RopeTable read_rope_table(const Metadata& metadata, const Hyperparameters& model,
                          std::span<const float> divisors);

} // namespace fuselab::engine
