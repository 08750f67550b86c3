#include "bench/analysis/placement.hpp"

#include "bench/analysis/evidence.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace fuselab::bench::analysis {
namespace {

constexpr std::size_t most_fused_nodes = 24;
constexpr std::size_t most_bursts = 10;  // of one group
constexpr std::size_t most_skipped = 64; // bursts, to find the thread again
constexpr std::size_t beam_width = 8;    // readings kept at each node
constexpr int beam_margin = 25;          // above the cheapest of them
constexpr int unusual_ops_cost = 1;      // the kernel computes other ops wherever that is certain
constexpr int unlikely_end_cost = 2;
constexpr std::size_t adoption_distance = 24; // groups

/// How many nodes and bursts lie behind.
struct Progress {
    std::size_t nodes = 0;
    std::size_t bursts = 0;

    auto operator<=>(const Progress&) const = default;
};

/// The nodes from `from` on were computed by the bursts from `first_burst` on. Those before it are strays.
struct Move {
    Progress from;
    std::size_t first_burst = 0;
    bool is_convincing = false;
};

struct Reading {
    int cost = 0;
    std::vector<Move> moves; // every way to get here at that cost
};

/// A Group whose launches are still a range of bursts.
struct Span {
    std::vector<Id> nodes;
    std::size_t first_burst = 0;
    std::size_t bursts = 0;
    bool is_convincing = false;
    bool is_contested = false;
};

using UsualOps = std::map<std::string, std::set<std::vector<std::string>>>;

/// A beam search over the ways to cut nodes and bursts into pairs of runs.
class Aligner {
public:
    Aligner(const Graph& graph, std::span<const Id> nodes, std::span<const Burst> bursts,
            const std::set<Id>& unlikely_ends, UsualOps usual)
        : graph_(graph),
          nodes_(nodes),
          bursts_(bursts),
          unlikely_ends_(unlikely_ends),
          usual_(std::move(usual)),
          readings_(nodes.size() + 1) {
        readings_[0][0] = {};
        for (std::size_t done = 0; done < nodes.size(); ++done) {
            footprints_.clear();
            bool is_cheapest = true;
            for (const std::size_t bursts_done : survivors(done)) {
                extend({done, bursts_done}, std::exchange(is_cheapest, false));
            }
        }
    }

    [[nodiscard]] std::vector<Span> spans() const {
        const Progress end = cheapest_end();
        const std::vector<int> rivals = cheapest_moves_over_each_node(end);
        std::vector<Span> spans;
        for (Progress at = end; at.nodes > 0;) {
            const Move& move = readings_[at.nodes].at(at.bursts).moves.front();
            const auto nodes = nodes_.subspan(move.from.nodes, at.nodes - move.from.nodes);
            spans.push_back({{nodes.begin(), nodes.end()},
                             move.first_burst,
                             at.bursts - move.first_burst,
                             move.is_convincing,
                             std::ranges::max(std::span(rivals).subspan(move.from.nodes, nodes.size())) > 1});
            at = move.from;
        }
        std::ranges::reverse(spans);
        return spans;
    }

private:
    /// The cheapest first.
    [[nodiscard]] std::vector<std::size_t> survivors(std::size_t done) const {
        std::vector<std::pair<int, std::size_t>> ranked;
        for (const auto& [bursts_done, reading] : readings_[done]) {
            ranked.emplace_back(reading.cost, bursts_done);
        }
        std::ranges::sort(ranked);
        std::vector<std::size_t> kept;
        for (const auto& [cost, bursts_done] : ranked) {
            if (kept.size() < beam_width && cost <= ranked.front().first + beam_margin) {
                kept.push_back(bursts_done);
            }
        }
        return kept;
    }

    void offer(const Move& move, Progress to, int cost) {
        cost += readings_[move.from.nodes].at(move.from.bursts).cost;
        const auto [entry, is_new] = readings_[to.nodes].try_emplace(to.bursts, Reading{cost});
        if (cost < entry->second.cost) {
            entry->second = {cost};
        }
        if (cost == entry->second.cost) {
            entry->second.moves.push_back(move);
        }
    }

    void extend(Progress from, bool is_cheapest) {
        offer({from, from.bursts}, {from.nodes + 1, from.bursts}, unlaunched_node_cost);
        bool is_found = offer_groups(from, 0);
        for (std::size_t skipped = 1; is_cheapest && !is_found && skipped <= most_skipped; ++skipped) {
            is_found = offer_groups(from, skipped);
        }
    }

    /// Whether any was convincing.
    bool offer_groups(Progress from, std::size_t skipped) {
        const std::size_t first = from.bursts + skipped;
        const int skipping_cost = stray_burst_cost * static_cast<int>(std::min<std::size_t>(skipped, 2));
        std::size_t longest = skipped > 0 ? 2 : most_bursts;
        bool is_found = false;
        for (std::size_t count = 1; count <= longest && first + count <= bursts_.size(); ++count) {
            const std::span<const Burst> bursts = bursts_.subspan(first, count);
            for (std::size_t fused = 1; fused <= most_fused_nodes && from.nodes + fused <= nodes_.size();
                 ++fused) {
                const std::span<const Id> nodes = nodes_.subspan(from.nodes, fused);
                if (!bursts.back().touches(graph_[nodes.back()])) {
                    continue;
                }
                const Fit fit = fit_of(footprints_.try_emplace(fused, graph_, nodes).first->second, bursts);
                if (fit.missing_inputs > 1) {
                    break; // more nodes only want more of them
                }
                offer({from, first, fit.is_convincing}, {from.nodes + fused, first + count},
                      skipping_cost + fit.cost + habit_cost(nodes, bursts.back()) +
                          (unlikely_ends_.contains(nodes.back()) ? unlikely_end_cost : 0));
                if (fit.is_convincing && fit.cost < unlaunched_node_cost) {
                    is_found = true;
                    longest = std::min(longest, count + 2); // only fix-ups can follow
                }
            }
        }
        return is_found;
    }

    [[nodiscard]] int habit_cost(std::span<const Id> nodes, const Burst& last) const {
        const auto usual = usual_.find(last.kernel);
        return usual == usual_.end() || usual->second.contains(graph_.ops_of(nodes)) ? 0 : unusual_ops_cost;
    }

    [[nodiscard]] Progress cheapest_end() const {
        const auto total = [&](const auto& entry) {
            return entry.second.cost + stray_burst_cost * static_cast<int>(bursts_.size() - entry.first);
        };
        return {nodes_.size(), std::ranges::min_element(readings_.back(), {}, total)->first};
    }

    [[nodiscard]] std::vector<int> cheapest_moves_over_each_node(Progress end) const {
        std::vector<int> counts(nodes_.size());
        for (std::set<Progress, std::greater<>> pending{end}; !pending.empty();) {
            const Progress at = pending.extract(pending.begin()).value();
            for (const Move& move : readings_[at.nodes].at(at.bursts).moves) {
                pending.insert(move.from);
                for (std::size_t node = move.from.nodes; node < at.nodes; ++node) {
                    ++counts[node];
                }
            }
        }
        return counts;
    }

    const Graph& graph_;
    std::span<const Id> nodes_;
    std::span<const Burst> bursts_;
    const std::set<Id>& unlikely_ends_;
    UsualOps usual_;
    std::vector<std::map<std::size_t, Reading>> readings_; // by nodes done, then by bursts done
    std::map<std::size_t, Footprint> footprints_;          // of the next so many nodes
};

UsualOps usual_ops(const Graph& graph, const std::vector<Span>& spans, std::span<const Burst> bursts) {
    UsualOps usual;
    for (const Span& span : spans) {
        if (span.is_convincing && !span.is_contested) {
            usual[bursts[span.first_burst + span.bursts - 1].kernel].insert(graph.ops_of(span.nodes));
        }
    }
    return usual;
}

/// A fusion may reach over other nodes, as one of Q, K and V does. The alignment then leaves a node with no
/// launch, and a launch nearby with that node's addresses.
void adopt_unlaunched(const Graph& graph, std::vector<Span>& spans, std::span<const Burst> bursts) {
    for (std::size_t index = 0; index < spans.size(); ++index) {
        Span& orphan = spans[index];
        const std::size_t end = std::min(spans.size(), index + adoption_distance);
        for (std::size_t near = index - std::min(index, adoption_distance);
             near < end && orphan.bursts == 0 && !orphan.nodes.empty(); ++near) {
            Span& host = spans[near];
            if (host.bursts == 0) {
                continue;
            }
            std::vector<Id> nodes;
            std::ranges::merge(host.nodes, orphan.nodes, std::back_inserter(nodes));
            const auto own = bursts.subspan(host.first_burst, host.bursts);
            const Fit joined = fit_of({graph, nodes}, own);
            if (joined.is_convincing && joined.cost + 4 < fit_of({graph, host.nodes}, own).cost) {
                host.nodes = nodes;
                host.is_convincing = true;
                orphan.nodes.clear();
            }
        }
    }
    std::erase_if(spans, [](const Span& span) { return span.nodes.empty(); });
}

} // namespace

Placement::Placement(const Graph& graph, std::vector<Group> groups)
    : groups_(std::move(groups)), indices_(graph.size()) {
    std::ranges::sort(groups_, {}, [](const Group& group) { return group.nodes.back(); });
    for (std::size_t index = 0; index < groups_.size(); ++index) {
        for (const Id node : groups_[index].nodes) {
            indices_[node] = index;
        }
    }
}

std::vector<Group> align(const Graph& graph, std::span<const Launch> launches,
                         const std::set<Id>& unlikely_ends) {
    std::vector<Group> groups;
    std::vector<Id> nodes;
    for (const Id node : graph.nodes()) {
        if (launches.empty() || graph[node].is_on_host()) {
            groups.push_back({.nodes = {node}});
        } else {
            nodes.push_back(node);
        }
    }
    const std::vector<Burst> bursts = bursts_of(graph, launches);
    std::vector<Span> spans = Aligner(graph, nodes, bursts, unlikely_ends, {}).spans();
    if (std::ranges::any_of(spans, &Span::is_contested)) {
        spans = Aligner(graph, nodes, bursts, unlikely_ends, usual_ops(graph, spans, bursts)).spans();
    }
    adopt_unlaunched(graph, spans, bursts);
    for (const Span& span : spans) {
        Group group{.nodes = span.nodes,
                    .basis = span.is_convincing && !span.is_contested ? Basis::traced : Basis::uncertain};
        for (const Burst& burst : std::span(bursts).subspan(span.first_burst, span.bursts)) {
            for (std::size_t launch = burst.first; launch < burst.first + burst.count; ++launch) {
                group.launches.push_back(launch);
            }
        }
        groups.push_back(std::move(group));
    }
    return groups;
}

} // namespace fuselab::bench::analysis
