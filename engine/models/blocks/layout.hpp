// The choices that decide where a model's parts go and how much it remembers.
#pragma once

#include "engine/formats/data_type.hpp"
#include "engine/plan/split.hpp"

#include <cstdint>
#include <string_view>

namespace fuselab::engine {

struct Layout {
    std::int64_t context = 4096; // positions in the cache
    DataType cache_type = DataType::f16;
    Split split;
    std::int64_t checkpoints = 1; // how many a recurrent state has room for
    std::int64_t draft_depth = 0; // tokens drafted at a time; above 0 the model's MTP block is loaded

    /// The most tokens that are verified at a time, each with a snapshot of the recurrent state.
    [[nodiscard]] std::int64_t verified_tokens() const;

    /// Snapshots of each recurrent state: those, the one that they start from, and the checkpoints.
    [[nodiscard]] std::int64_t slots() const { return verified_tokens() + 1 + checkpoints; }
};

/// Throws an unsupported Error for any but f16, q8_0 and q4_0.
DataType parse_cache_type(std::string_view name);

} // namespace fuselab::engine
