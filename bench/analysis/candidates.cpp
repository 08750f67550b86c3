#include "bench/analysis/candidates.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace fuselab::bench::analysis {
namespace {

constexpr std::size_t longest_chain = 16; // nodes

bool is_light(const Graph& graph, const Group& group) {
    return std::ranges::none_of(group.nodes, [&](Id node) { return graph.is_heavy(node); });
}

/// Heavy work joins a chain only where the result between them is not needed elsewhere.
bool could_join(const Graph& graph, const Group& first, const Group& second) {
    const Id handed = first.nodes.back();
    const bool feeds = std::ranges::binary_search(graph.readers(handed), second.nodes.front());
    if (!feeds || first.basis == Basis::uncertain || second.basis == Basis::uncertain ||
        graph[handed].buffer != graph[second.nodes.front()].buffer) {
        return false;
    }
    const int light = (is_light(graph, first) ? 1 : 0) + (is_light(graph, second) ? 1 : 0);
    return light == 2 || (light == 1 && !graph.leaves(handed, second.nodes));
}

/// Each pair of groups that could join, and each longest run of light ones, with the nodes at which it ends.
std::map<Pattern, std::set<Id>> chains_in(const Graph& graph, const Placement& placement) {
    std::map<Pattern, std::set<Id>> patterns;
    std::vector<Pattern> seen;
    const auto add = [&](std::span<const Group> groups) {
        std::vector<Id> nodes;
        for (const Group& group : groups) {
            nodes.insert(nodes.end(), group.nodes.begin(), group.nodes.end());
        }
        std::ranges::sort(nodes);
        if (const Pattern pattern = pattern_of(graph, nodes);
            pattern.size() > 1 && nodes.size() <= longest_chain) {
            patterns[seen.emplace_back(pattern)].insert(nodes.back());
        }
    };
    const std::span<const Group> groups = placement.groups();
    std::size_t run_start = 0;
    for (std::size_t next = 1; next <= groups.size(); ++next) {
        const bool joins = next < groups.size() && could_join(graph, groups[next - 1], groups[next]);
        if (joins) {
            add(groups.subspan(next - 1, 2));
        }
        if (!joins || !is_light(graph, groups[next - 1]) || !is_light(graph, groups[next])) {
            if (next - run_start > 2) {
                add(groups.subspan(run_start, next - run_start));
            }
            run_start = next;
        }
    }
    const std::set<Pattern> kept = commonest(seen);
    std::erase_if(patterns, [&](const auto& entry) { return !kept.contains(entry.first); });
    return patterns;
}

/// Sites of one pattern can share nodes, as in a long run of ADDs, and then only the first saves anything.
Candidate fusing(const Pattern& pattern, std::vector<Site> sites, Opening kind, const Graph& graph,
                 const Costs& costs) {
    Candidate candidate{.kind = kind, .ops = pattern};
    std::ranges::sort(sites, {}, [](const Site& site) { return site.nodes.back(); });
    std::set<Id> used;
    for (const Site& site : sites) {
        if (site.is_one_group ||
            std::ranges::any_of(site.nodes, [&](Id node) { return used.contains(node); })) {
            continue;
        }
        used.insert(site.nodes.begin(), site.nodes.end());
        if (candidate.sites++ == 0 || graph.is_better_example(site.nodes.back(), candidate.example)) {
            candidate.example = site.nodes.back();
        }
        candidate.saving += costs.of_fusing(site.nodes);
    }
    return candidate;
}

Candidate unblocking(const PatternAccount& account, const Graph& graph, const Costs& costs) {
    std::vector<Site> sites = account.was_asked ? account.unknown : std::vector<Site>{};
    bool exists = account.fired > 0;
    for (const Refusal& refusal : account.refusals) {
        sites.insert(sites.end(), refusal.sites.begin(), refusal.sites.end());
        exists |= refusal.is_confirmed && refusal.obstacle.reason != Reason::no_such_fusion;
    }
    Candidate candidate =
        fusing(account.pattern, sites, exists ? Opening::blocked : Opening::chain, graph, costs);
    candidate.was_asked = account.was_asked;
    return candidate;
}

/// The products that read each activation, in order.
std::map<Id, std::vector<Id>> products_by_activation(const Graph& graph) {
    std::map<Id, std::vector<Id>> products;
    for (const Id node : graph.nodes()) {
        if (graph[node].is_product() && graph[node].sources.size() > 1) {
            products[graph.origin(graph[node].sources[1])].push_back(node);
        }
    }
    return products;
}

void add_shared_activations(const Graph& graph, const Placement& placement, const Costs& costs,
                            std::vector<Candidate>& candidates) {
    std::map<std::vector<std::string>, Candidate> launched_together;
    Candidate converted_once{.kind = Opening::repeated_conversion};
    for (const auto& [activation, products] : products_by_activation(graph)) {
        std::set<const Group*> groups;
        std::set<Id> nodes;
        for (const Id product : products) {
            const Group& group = placement.group_of(product);
            if (groups.insert(&group).second) {
                nodes.insert(group.nodes.begin(), group.nodes.end());
            }
        }
        if (groups.size() < 2) {
            continue;
        }
        const std::vector<std::string> ops = graph.ops_of(products);
        Candidate& together =
            launched_together.try_emplace(ops, Candidate{Opening::shared_activation, ops, 0, activation})
                .first->second;
        ++together.sites;
        together.saving += costs.of_fusing(std::vector(nodes.begin(), nodes.end()));

        Saving repeated;
        bool is_converted = false;
        for (const Group* group : groups) {
            const std::span<const std::size_t> launches = costs.conversions(*group);
            if (!launches.empty() && std::exchange(is_converted, true)) {
                repeated += {std::ssize(launches), costs.nanoseconds(launches)};
            }
        }
        if (repeated.launches > 0 && converted_once.sites++ == 0) {
            converted_once.ops = {ops.front()};
            converted_once.example = activation;
        }
        converted_once.saving += repeated;
    }
    candidates.push_back(converted_once);
    for (const auto& [ops, candidate] : launched_together) {
        candidates.push_back(candidate);
    }
}

} // namespace

std::vector<Candidate> candidates_in(const Graph& graph, const Placement& placement, const Costs& costs,
                                     std::span<const PatternAccount> accounts) {
    std::vector<Candidate> candidates;
    std::map<Pattern, std::set<Id>> chains = chains_in(graph, placement);
    for (const PatternAccount& account : accounts) {
        candidates.push_back(unblocking(account, graph, costs));
        chains.erase(account.pattern);
    }
    for (const auto& entry : chains) {
        // Light nodes are one candidate wherever they occur, even where a product has taken the first.
        std::vector<Site> sites = sites_of(entry.first, graph, placement);
        std::erase_if(sites, [&](const Site& site) {
            return !is_light(graph, {site.nodes}) && !entry.second.contains(site.nodes.back());
        });
        candidates.push_back(fusing(entry.first, sites, Opening::chain, graph, costs));
    }
    add_shared_activations(graph, placement, costs, candidates);
    std::erase_if(candidates, [](const Candidate& candidate) { return candidate.saving.launches == 0; });
    for (Candidate& candidate : candidates) {
        candidate.gain = costs.gain(candidate.saving);
        if (candidate.gain && candidate.gain->low > 0) {
            candidate.seconds_to_resolve = costs.seconds_to_resolve(candidate.gain->low);
        }
    }
    std::ranges::sort(candidates, std::greater{}, [](const Candidate& candidate) {
        const Gain gain = candidate.gain.value_or(Gain{});
        return std::tuple(gain.low + gain.high, candidate.saving.launches, candidate.saving.bytes,
                          candidate.ops, candidate.kind);
    });
    return candidates;
}

Products products_in(const Graph& graph, const Placement& placement, const Costs& costs) {
    Products products;
    for (const auto& [activation, readers] : products_by_activation(graph)) {
        ++products.activations;
        products.count += readers.size();
    }
    for (const Group& group : placement.groups()) {
        products.conversions += costs.conversions(group).size();
    }
    return products;
}

} // namespace fuselab::bench::analysis
