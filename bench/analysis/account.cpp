#include "bench/analysis/account.hpp"

#include "bench/core/kernel_name.hpp"
#include "engine/base/numbers.hpp"

#include <algorithm>
#include <tuple>

namespace fuselab::bench::analysis {
namespace {

/// Nodes that work in place on the result before them and on nothing else, each with that result. They add no
/// address to a launch, so only a replay in separate buffers shows whose they are.
std::vector<std::vector<Id>> traceless_pairs(const Graph& graph) {
    std::vector<std::vector<Id>> pairs;
    const std::vector<Id>& nodes = graph.nodes();
    for (std::size_t next = 1; next < nodes.size(); ++next) {
        const Tensor& node = graph[nodes[next]];
        if (node.sources.size() == 1 && graph.origin(node.sources[0]) == nodes[next - 1] &&
            node.address == graph[nodes[next - 1]].address) {
            pairs.push_back({nodes[next - 1], nodes[next]});
        }
    }
    return pairs;
}

std::set<Id> unlikely_ends(const Graph& graph, const Replays& replays) {
    std::set<Id> ends;
    for (const std::vector<Id>& pair : traceless_pairs(graph)) {
        const Replays::Outcomes outcomes = replays.of(pair);
        if (const auto apart = outcomes.find({Change::separate_buffers}); apart != outcomes.end()) {
            ends.insert(apart->second ? pair.front() : pair.back());
        }
    }
    return ends;
}

/// Joins the untraced nodes of each site whose like fired when it was replayed as it is.
Placement place(const Step& step, const Graph& graph, const Replays& replays) {
    const Placement traced(graph, align(graph, step.launches, unlikely_ends(graph, replays)));
    std::vector<Pattern> patterns;
    for (const Replay& replay : step.replays) {
        if (replay.changes.empty() && replay.fired.value_or(false)) {
            patterns.push_back(pattern_of(graph, replay.nodes));
        }
    }
    std::vector<Site> fired;
    for (const Pattern& pattern : commonest(patterns)) {
        for (const Site& site : sites_of(pattern, graph, traced)) {
            if (replays.of(site.nodes)[{}]) {
                fired.push_back(site);
            }
        }
    }
    // A back end takes the first fusion that it comes to, and there the longest.
    std::ranges::sort(
        fired, {}, [](const Site& site) { return std::pair(site.nodes.front(), -std::ssize(site.nodes)); });
    std::vector<Group> groups;
    std::set<Id> joined;
    const auto is_free = [&](Id node) {
        return traced.group_of(node).basis == Basis::untraced && !joined.contains(node);
    };
    for (const Site& site : fired) {
        if (std::ranges::all_of(site.nodes, is_free)) {
            joined.insert(site.nodes.begin(), site.nodes.end());
            groups.push_back({.nodes = site.nodes, .basis = Basis::replayed});
        }
    }
    std::ranges::copy_if(traced.groups(), std::back_inserter(groups),
                         [&](const Group& group) { return !joined.contains(group.nodes.front()); });
    return {graph, groups};
}

std::vector<GroupKind> kinds_of(const Account& account) {
    std::map<std::string, std::string> short_names;
    for (const Launch& launch : account.step.launches) {
        if (!short_names.contains(launch.kernel)) {
            short_names[launch.kernel] = short_kernel_name(launch.kernel);
        }
    }
    std::map<std::tuple<Pattern, std::vector<std::string>, Basis>, std::size_t> indices;
    std::vector<GroupKind> kinds;
    for (const Group& group : account.placement.groups()) {
        GroupKind kind{
            .ops = account.graph.ops_of(group.nodes), .basis = group.basis, .example = group.nodes.back()};
        for (const std::size_t launch : group.launches) {
            const std::string& name = short_names[account.step.launches[launch].kernel];
            if (std::ranges::count(kind.kernels, name) == 0) {
                kind.kernels.push_back(name);
            }
        }
        const auto [index, is_new] = indices.try_emplace({kind.ops, kind.kernels, kind.basis}, kinds.size());
        GroupKind& known = is_new ? kinds.emplace_back(kind) : kinds[index->second];
        ++known.sites;
        known.launches += group.launches.size();
        if (account.costs.total_nanoseconds() && !group.launches.empty()) {
            known.nanoseconds = known.nanoseconds.value_or(0) + account.costs.nanoseconds(group.launches);
        }
    }
    std::ranges::sort(kinds, std::greater{}, [](const GroupKind& kind) {
        return std::tuple(kind.nanoseconds.value_or(0), kind.sites, kind.example);
    });
    return kinds;
}

std::set<Pattern> fusions_in(const Account& account) {
    std::vector<Pattern> fusions;
    for (const Group& group : account.placement.groups()) {
        if (group.nodes.size() > 1 && group.basis != Basis::uncertain) {
            fusions.push_back(pattern_of(account.graph, group.nodes));
        }
    }
    return commonest(fusions);
}

std::optional<std::size_t> layer_in(std::string_view name) {
    constexpr std::string_view prefix = "blk.";
    return name.starts_with(prefix) ? leading_number<std::size_t>(name.substr(prefix.size())) : std::nullopt;
}

/// Each untraced node with one that feeds it and runs right before it.
std::set<Pattern> untraced_pairs(const Account& account) {
    std::set<Pattern> pairs;
    const std::vector<Id>& nodes = account.graph.nodes();
    for (std::size_t next = 1; next < nodes.size(); ++next) {
        if (account.step.launches.empty() &&
            std::ranges::binary_search(account.graph.readers(nodes[next - 1]), nodes[next])) {
            pairs.insert({account.graph[nodes[next - 1]].op, account.graph[nodes[next]].op});
        }
    }
    return pairs;
}

} // namespace

Account::Account(Step recorded, std::span<const Pattern> asked)
    : step(std::move(recorded)),
      graph(step.tensors),
      replays(graph, step.replays),
      placement(place(step, graph, replays)),
      costs(step, graph, placement) {
    kinds = kinds_of(*this);
    std::set<Pattern> fusions = fusions_in(*this);
    for (const Pattern& typed : asked) {
        const Pattern pattern = typed.size() == 1 ? pattern_named_by(typed.front(), graph, placement) : typed;
        if (std::ranges::count(patterns, pattern, &PatternAccount::pattern) == 0) {
            patterns.push_back(account_for(pattern, /*was_asked=*/true, graph, placement, replays));
            fusions.erase(pattern);
        }
    }
    for (const Pattern& pattern : fusions) {
        patterns.push_back(account_for(pattern, /*was_asked=*/false, graph, placement, replays));
    }
    candidates = candidates_in(graph, placement, costs, patterns);
    products = products_in(graph, placement, costs);
}

std::size_t Account::nodes_that_are(Basis basis) const {
    return std::ranges::count(graph.nodes(), basis, [&](Id node) { return placement.group_of(node).basis; });
}

std::size_t Account::stray_launches() const {
    std::size_t strays = step.launches.size();
    for (const GroupKind& kind : kinds) {
        strays -= kind.launches;
    }
    return strays;
}

std::vector<std::span<const Group>> Account::layers() const {
    std::vector<std::span<const Group>> found;
    for (const Group& group : placement.groups()) {
        for (const Id input : graph.inputs_of(group.nodes)) {
            if (layer_in(graph[graph.origin(input)].name) == found.size()) {
                found.emplace_back(&group, 0);
            }
        }
        if (!found.empty()) {
            found.back() = {found.back().data(), found.back().size() + 1};
        }
    }
    return found;
}

std::vector<Replay> replays_wanted(const Account& account) {
    const Graph& graph = account.graph;
    std::set<std::pair<std::string, Changes>> tried;
    for (const Replay& replay : account.step.replays) {
        tried.emplace(likeness_of(graph, replay.nodes), replay.changes);
    }
    std::vector<Replay> wanted;
    const auto want = [&](const Site& site, const Changes& possible) {
        const std::string likeness = likeness_of(graph, site.nodes);
        for (const Changes& changes : trials_of(possible)) {
            if (tried.emplace(likeness, changes).second) {
                wanted.push_back({site.nodes, changes});
            }
        }
    };
    for (const std::vector<Id>& pair : traceless_pairs(graph)) {
        if (const Changes apart{Change::separate_buffers};
            account.placement.group_of(pair.back()).basis == Basis::uncertain &&
            tried.emplace(likeness_of(graph, pair), apart).second) {
            wanted.push_back({pair, apart});
        }
    }
    for (const PatternAccount& pattern : account.patterns) {
        std::vector<Site> sites = account.step.launches.empty() ? pattern.unknown : std::vector<Site>{};
        for (const Refusal& refusal : pattern.refusals) {
            sites.insert(sites.end(), refusal.sites.begin(), refusal.sites.end());
        }
        for (const Site& site : sites) {
            want(site, possible_changes(graph, site.nodes));
        }
    }
    for (const Pattern& pair : untraced_pairs(account)) {
        for (const Site& site : sites_of(pair, graph, account.placement)) {
            if (std::ranges::count(obstacles_at(graph, site.nodes), Reason::node_between,
                                   &Obstacle::reason) == 0) {
                want(site, {});
            }
        }
    }
    return wanted;
}

std::optional<Gain> predicted_gain(const Account& base, const Account& patch) {
    const std::vector<Id>& nodes = patch.graph.nodes();
    if (base.graph.nodes() != nodes || base.graph.ops_of(nodes) != patch.graph.ops_of(nodes)) {
        return std::nullopt;
    }
    Saving saving;
    for (const Group& group : patch.placement.groups()) {
        if (group.basis == Basis::traced) {
            saving += base.costs.of_fusing(group.nodes);
        }
    }
    return saving.launches > 0 ? base.costs.gain(saving) : std::nullopt;
}

} // namespace fuselab::bench::analysis
