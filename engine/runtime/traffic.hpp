// The bytes that one evaluation of a graph reads and writes, counting each tensor once for each node.
#pragma once

#include "engine/graph/graph.hpp"

#include <cstddef>

namespace fuselab::engine {

struct Traffic {
    std::size_t weight_bytes = 0;     // as in the file; of a stack, as many experts as the tokens can choose
    std::size_t cache_bytes = 0;      // read by attention, or read and written by a recurrence
    std::size_t activation_bytes = 0; // read and written

    [[nodiscard]] std::size_t total_bytes() const { return weight_bytes + cache_bytes + activation_bytes; }
};

/// `position` is that of the first token.
Traffic traffic_of(const Graph& graph, std::int64_t position);
Traffic traffic_of(const Graph& graph, const Node& node, std::int64_t position);

} // namespace fuselab::engine
