// Checks the final addresses of a graph. It shares no reasoning with the planner: it replays the nodes,
// keeping track of what each byte holds.
#pragma once

#include "engine/backends/backend.hpp"

#include <span>

namespace fuselab::engine {

/// Throws an internal Error if a value is overwritten while it is wanted, or if an output meets an input of
/// its own operation in any way but those that ops.hpp allows.
void verify_addresses(const Graph& graph, const Addresses& addresses, const Backend& backend);

/// Throws an internal Error unless the graph advances each of `states` exactly once, and no other, and reads
/// no cache before it has written it.
void verify_states(const Graph& graph, std::span<const TensorId> states);

/// Throws an internal Error unless these are slots as ops.hpp has them, for states of so many rows.
void verify_slots(std::span<const std::int32_t> slots, std::int64_t rows);

} // namespace fuselab::engine
