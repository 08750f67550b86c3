// How often a pattern fired, and why not elsewhere. A cause is confirmed when a replay without it fires, and
// else inferred from how the site differs from those that fired.
#pragma once

#include "bench/analysis/experiment.hpp"

#include <map>

namespace fuselab::bench::analysis {

/// The outcomes of replays, found by any site of the same likeness.
class Replays {
public:
    Replays(const Graph& graph, std::span<const Replay> replays);

    using Outcomes = std::map<Changes, bool>;
    [[nodiscard]] Outcomes of(std::span<const Id> nodes) const;

private:
    const Graph& graph_;
    std::map<std::string, Outcomes> outcomes_;
};

struct Refusal {
    Obstacle obstacle; // at one of the sites, as an example
    bool is_confirmed = false;
    Changes fires_with; // the fewest changes under which a replay fired
    std::vector<Site> sites;
    std::string trait; // for `type`, `stride` and `shape`: the example's, and that of a site that fired
    std::string fired_trait;
};

struct PatternAccount {
    Pattern pattern;
    bool was_asked = false;
    std::size_t matched = 0;
    std::size_t fired = 0;
    std::vector<Site> unknown;     // uncertain in the trace, or neither traced nor replayed
    std::vector<Refusal> refusals; // the commonest first
    std::vector<Refusal> hazards;  // what the graph alone holds against the unknown sites
};

/// Unless it was asked for, a site that shares nodes with one that fired is left out, as in a long run of
/// ADDs.
PatternAccount account_for(const Pattern& pattern, bool was_asked, const Graph& graph,
                           const Placement& placement, const Replays& replays);

} // namespace fuselab::bench::analysis
