// A site rebuilt as a graph of its own, as it was or with changes, for a back end to run.
#pragma once

#include "bench/analysis/sites.hpp"

namespace fuselab::bench::analysis {

/// Addresses are offsets into two buffers: one for the tensors that are weights, and one for the rest.
struct Experiment {
    std::vector<Tensor> tensors;
    std::vector<Id> nodes; // the site's own, among those
};

/// How it will be told whether the site fused.
enum class Witness {
    tracer,
    canary, // a middle result that still holds what it was filled with; so each gets memory of its own
};

/// The change that would remove an obstacle, for those that a replay can remove.
std::optional<Change> remedy_for(Reason reason);

/// The changes that mean something at this site and can be made.
Changes possible_changes(const Graph& graph, std::span<const Id> nodes);

/// Every subset of them: none, all, then the rest from the smallest on.
std::vector<Changes> trials_of(const Changes& possible);

Experiment experiment_on(const Graph& graph, std::span<const Id> nodes, const Changes& changes,
                         Witness witness);

/// From the launches of an experiment whose buffers lay at these addresses. Empty when they leave it
/// uncertain.
std::optional<bool> fired_by_trace(Experiment experiment, Address weights, Address others,
                                   std::span<const Launch> launches);

/// From the tensors that kept their canary. Empty when each middle result that was written had to be.
std::optional<bool> fired_by_canary(const Experiment& experiment, std::span<const Id> unwritten);

} // namespace fuselab::bench::analysis
