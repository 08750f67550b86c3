// Which launches computed which nodes. Addresses are reused all through a step, so nodes and launches are
// aligned in order, as two texts are, and the cheapest alignment wins.
#pragma once

#include "bench/analysis/graph.hpp"

namespace fuselab::bench::analysis {

enum class Basis {
    traced,    // its launches were given its addresses, and no other reading does as well
    uncertain, // an address is missing, another reading is as good, or no launch was found
    replayed,  // with no tracer: a replay of such a site never wrote the middle results
    untraced,  // one node, on the host or with no tracer
};

constexpr std::array<std::string_view, 4> names_of(Basis) {
    return {"traced", "uncertain", "replayed", "untraced"};
}

/// Nodes that were computed together. Several of them are a fusion.
struct Group {
    std::vector<Id> nodes;             // sorted
    std::vector<std::size_t> launches; // indices into Step::launches, sorted
    Basis basis = Basis::untraced;
};

class Placement {
public:
    /// The groups hold each computing node of the graph once.
    Placement(const Graph& graph, std::vector<Group> groups);

    /// In the order of their last nodes.
    [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
    [[nodiscard]] const Group& group_of(Id node) const { return groups_[indices_[node]]; }
    [[nodiscard]] bool together(Id node, Id other) const { return indices_[node] == indices_[other]; }

private:
    std::vector<Group> groups_;
    std::vector<std::size_t> indices_;
};

/// A group for each computing node. With no launches, all are `untraced`. Where addresses leave a tie, a
/// group rather does not end at one of the `unlikely_ends`.
std::vector<Group> align(const Graph& graph, std::span<const Launch> launches,
                         const std::set<Id>& unlikely_ends = {});

} // namespace fuselab::bench::analysis
