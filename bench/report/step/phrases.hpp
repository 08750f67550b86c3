// The words for a step's parts that the screen, the JSON and the drawing share.
#pragma once

#include "bench/analysis/account.hpp"

namespace fuselab::bench {

/// "MUL_MAT x2, SWIGLU".
std::string ops_text(std::span<const std::string> ops);

/// What stands in the way at the example, with its tensors' names.
std::string cause_text(const analysis::Graph& graph, const analysis::Refusal& refusal);

/// What a replay showed, as in "fires with separate buffers"; empty for an inferred cause.
std::string proof_text(const analysis::Refusal& refusal);

/// That layer, or a middle one; the whole step where it has no layers. Throws for one that it lacks.
std::span<const analysis::Group> groups_of_layer(const analysis::Account& account,
                                                 std::optional<std::size_t> layer);

} // namespace fuselab::bench
