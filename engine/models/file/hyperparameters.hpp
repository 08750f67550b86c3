// The sizes that a GGUF file gives for every architecture.
#pragma once

#include "engine/formats/gguf/metadata.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fuselab::engine {

struct Hyperparameters {
    std::string architecture;
    std::int64_t layers = 0;       // of the trunk
    std::int64_t draft_layers = 0; // after those, for multi-token prediction
    std::int64_t width = 0;
    std::int64_t heads = 0;
    std::int64_t kv_heads = 0;
    std::int64_t head_width = 0;
    std::int64_t rotated_width = 0; // of each head
    std::int64_t experts = 0;       // 0 in a dense model
    std::int64_t experts_used = 0;
    float epsilon = 0;

    /// "llama.block_count" for "block_count".
    [[nodiscard]] std::string key(std::string_view suffix) const;
};

/// Throws a bad_input Error that names the key at fault, or what the model needs and the engine lacks.
Hyperparameters read_hyperparameters(const Metadata& metadata, std::string architecture);

/// At least 1. Throws a bad_input Error for another number, or if the key is absent and there is no `usual`.
std::int64_t read_count(const Metadata& metadata, const std::string& key,
                        std::optional<std::int64_t> usual = {});

} // namespace fuselab::engine
