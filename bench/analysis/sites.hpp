// Where a pattern of ops occurs in a graph, and what stands in the way of fusing it there.
#pragma once

#include "bench/analysis/placement.hpp"

namespace fuselab::bench::analysis {

/// Ops in order, each feeding the next through any views.
using Pattern = std::vector<std::string>;

/// From "ADD,RMS_NORM,MUL" in any letter case. A kernel's name stays one word, until there is a graph to read
/// it by. Throws for anything else.
Pattern parse_pattern(std::string_view text);

/// The longest run of `nodes` that feeds the last of them.
Pattern pattern_of(const Graph& graph, std::span<const Id> nodes);

/// Those that were seen most often, up to a number far above any real step's. Each costs a walk of the graph.
std::set<Pattern> commonest(const std::vector<Pattern>& seen);

struct Site {
    /// Sorted. Beside the pattern's own nodes it has their twins, such as the second product of a SWIGLU.
    std::vector<Id> nodes;
    bool is_one_group = false;
};

/// One for each node at which the pattern ends.
std::vector<Site> sites_of(const Pattern& pattern, const Graph& graph, const Placement& placement);

/// The ops that a name such as "add_rms_norm_f32" spells, and after them those that are fused with the last
/// one wherever it occurs. Throws when it spells fewer than two.
Pattern pattern_named_by(std::string_view kernel, const Graph& graph, const Placement& placement);

/// In the order in which they are named when several hold.
enum class Reason {
    view_between,
    node_between,
    is_output,
    second_reader,
    columns,
    taken, // another fusion has one of its nodes
    partial_overlap,
    exact_alias,
    type,
    stride,
    shape,
    no_such_fusion,
    unknown,
};

constexpr std::array<std::string_view, 13> names_of(Reason) {
    return {"view_between", "node_between",    "is_output",   "second_reader", "columns",
            "taken",        "partial_overlap", "exact_alias", "type",          "stride",
            "shape",        "no_such_fusion",  "unknown"};
}

struct Obstacle {
    Reason reason = Reason::unknown;
    Id subject = 0; // the result that it follows, reads or overwrites with
    Id other = 0;   // the view, node, reader or input
};

/// What the graph alone shows: at most one of each reason, in their order.
std::vector<Obstacle> obstacles_at(const Graph& graph, std::span<const Id> nodes);

/// The site's inputs as text, for `type`, `stride` or `shape`: "q4_0, f32".
std::string trait_of(const Graph& graph, std::span<const Id> nodes, Reason trait);

/// Equal for sites that a back end has no cause to treat differently, so that one replay serves them all.
std::string likeness_of(const Graph& graph, std::span<const Id> nodes);

} // namespace fuselab::bench::analysis
