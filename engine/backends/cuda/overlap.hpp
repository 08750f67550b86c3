// With dependent launch a kernel starts before those ahead of it end. This says, from the graph, what it may
// touch by then.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"

namespace fuselab::engine::cuda {

/// Whether the node would read early what an earlier one may still be writing. `node` is one of the graph's.
bool must_start_late(const Graph& graph, const Node& node);

Overlap overlap_of(const Graph& graph, const Node& node, bool has_dependent_launch);

} // namespace fuselab::engine::cuda
