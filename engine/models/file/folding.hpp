// The Hadamard transform that Prism's Bonsai files have folded into some weights, by the keys
// `prism.hadamard.*`. A folded matrix takes R(s * x) for x, and a folded row of the embedding stands for
// s * R(row).
#pragma once

#include "engine/formats/gguf/gguf_file.hpp"

#include <map>
#include <set>
#include <string>
#include <vector>

namespace fuselab::engine {

/// Of a file without those keys, it folds nothing.
struct Folding {
    std::int64_t span = 1;
    std::set<std::string> matrices;
    std::set<std::string> tables;
    std::map<std::int64_t, std::vector<float>> signs; // by the width of the input; empty if all are 1
    /// The inputs of a folded `ssm_out` come key head by key head, unlike the rest of its layer.
    bool grouped_value_heads = false;
};

/// Run unfolded, such a file would give plausible nonsense, so any key or value that is not known here is a
/// bad_input Error.
Folding read_folding(const GgufFile& file);

} // namespace fuselab::engine
