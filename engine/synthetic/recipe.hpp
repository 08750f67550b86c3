// The tensors of a synthetic model, and how large each one's values are. The sizes are chosen so that the
// model behaves like a trained one where tests can tell: activations stay near 1, attention picks out a few
// positions, routing spreads over the experts, and greedy output keeps changing.
#pragma once

#include "engine/formats/gguf/format.hpp"
#include "engine/synthetic/synthetic.hpp"

#include <vector>

namespace fuselab::engine {

enum class Filling : std::uint8_t {
    centred,       // random around 0
    positive,      // within 40% of `rms`
    signed_gains,  // the same with random signs
    decay_rates,   // negative, and spread evenly in their logarithm from `rms` down to 0.001
    rope_divisors, // Llama 3's, for a base of `rms`
};

struct TensorRecipe {
    TensorInfo info;
    Filling filling = Filling::centred;
    float rms = 1;
    std::int64_t quiet_rows = 0; // this many, from the first, are a third as large
};

std::vector<TensorRecipe> recipes_of(const SyntheticModel& model);

} // namespace fuselab::engine
