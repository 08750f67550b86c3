// The architectures that the engine runs, and the sizes that a GGUF file gives for one of them.
#pragma once

#include "engine/formats/gguf/metadata.hpp"
#include "engine/graph/ops.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace fuselab::engine {

/// All are pre-norm decoders with rotary attention and a gated feed-forward block. Biases and experts are
/// used where the file has them.
struct Architecture {
    std::string_view name;
    Pairing pairing = Pairing::adjacent;
    bool head_norms = false; // each head of Q and K is normalised before it is rotated

    /// "llama.block_count" for "block_count".
    [[nodiscard]] std::string key(std::string_view suffix) const;
};

struct Hyperparameters {
    Architecture architecture;
    std::int64_t layers = 0;
    std::int64_t width = 0;
    std::int64_t heads = 0;
    std::int64_t kv_heads = 0;
    std::int64_t head_width = 0;
    std::int64_t rotated_width = 0; // of each head
    std::int64_t experts = 0;       // 0 in a dense model
    std::int64_t experts_used = 0;
    float epsilon = 0;
};

/// Throws a bad_input Error that names the key at fault, or what the model needs and the engine lacks.
Hyperparameters read_hyperparameters(const Metadata& metadata);

} // namespace fuselab::engine
