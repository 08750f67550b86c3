#include "bench/analysis/causes.hpp"

#include <algorithm>

namespace fuselab::bench::analysis {
namespace {

constexpr std::array traits = {Reason::type, Reason::stride, Reason::shape};

bool holds(const std::vector<Obstacle>& obstacles, Reason reason) {
    return std::ranges::count(obstacles, reason, &Obstacle::reason) > 0;
}

struct Case {
    Site site;
    std::vector<Obstacle> obstacles;
    Replays::Outcomes outcomes;

    [[nodiscard]] std::optional<Changes> smallest_remedy() const {
        std::optional<Changes> smallest;
        for (const auto& [changes, fired] : outcomes) {
            if (fired && (!smallest || changes.size() < smallest->size())) {
                smallest = changes;
            }
        }
        return smallest;
    }
};

class Inquiry {
public:
    Inquiry(const Graph& graph, const Placement& placement) : graph_(graph), placement_(placement) {}

    [[nodiscard]] Case case_of(const Site& site, const Replays& replays) const {
        Case result{site, obstacles_at(graph_, site.nodes), replays.of(site.nodes)};
        for (const Id node : site.nodes) {
            const std::vector<Id>& group = placement_.group_of(node).nodes;
            if (!site.is_one_group && !std::ranges::includes(site.nodes, group)) {
                result.obstacles.push_back({Reason::taken, node, node});
                std::ranges::sort(result.obstacles, {}, &Obstacle::reason);
                break;
            }
        }
        return result;
    }

    [[nodiscard]] std::optional<bool> did_fire(const Case& one) const {
        const auto has = [&](Basis basis) {
            return std::ranges::any_of(one.site.nodes,
                                       [&](Id node) { return placement_.group_of(node).basis == basis; });
        };
        if (has(Basis::uncertain)) {
            return std::nullopt;
        }
        if (one.site.is_one_group || (!has(Basis::untraced) && !has(Basis::replayed))) {
            return one.site.is_one_group;
        }
        // A canary cannot see a fusion that has to write its middle result. But the same ops that never
        // write it when they need not are a fusion that drops it, and so cannot have run here.
        const bool is_refused = one.outcomes.contains({}) || one.smallest_remedy();
        return is_refused ? std::optional(false) : std::nullopt;
    }

    void add_fired(const Case& one) {
        fired_ = true;
        for (const Obstacle& obstacle : one.obstacles) {
            harmless_.insert(obstacle.reason);
        }
        for (const Reason trait : traits) {
            fired_traits_[trait].insert(trait_of(graph_, one.site.nodes, trait));
        }
    }

    [[nodiscard]] std::vector<Refusal> explain(const std::vector<Case>& refused) const {
        const bool exists = fired_ || std::ranges::any_of(refused, [](const Case& one) {
                                return one.smallest_remedy().has_value();
                            });
        std::vector<Refusal> refusals;
        for (const Case& one : refused) {
            const std::optional<Refusal> confirmed = by_replay(one);
            refusals.push_back(confirmed ? *confirmed : exists ? by_contrast(one) : by_graph(one, refused));
            refusals.back().sites = {one.site};
        }
        // Where even a clear site does not fire, what stands in the way of the others does not matter.
        std::optional<bool> is_absence_confirmed;
        for (const Refusal& refusal : refusals) {
            if (refusal.obstacle.reason == Reason::no_such_fusion) {
                is_absence_confirmed = is_absence_confirmed.value_or(false) || refusal.is_confirmed;
            }
        }
        for (Refusal& refusal : refusals) {
            if (is_absence_confirmed) {
                refusal = {about(refusal.sites[0], Reason::no_such_fusion),
                           *is_absence_confirmed,
                           {},
                           refusal.sites};
            }
        }
        return refusals;
    }

private:
    static Obstacle about(const Site& site, Reason reason) {
        return {reason, site.nodes.back(), site.nodes.back()};
    }

    static std::optional<Refusal> by_replay(const Case& one) {
        const std::optional<Changes> remedy = one.smallest_remedy();
        for (const Obstacle& obstacle : one.obstacles) {
            const std::optional<Change> change = remedy_for(obstacle.reason);
            // A replay leaves out the neighbours, so a site that they took fires with no change at all.
            if (remedy && (change ? remedy->contains(*change) : remedy->empty())) {
                return Refusal{obstacle, true, *remedy};
            }
        }
        return std::nullopt;
    }

    /// Whether it was replayed with nothing in its way, and still did not fire.
    [[nodiscard]] static bool fails_when_clear(const Case& one) {
        Changes all;
        for (const Obstacle& obstacle : one.obstacles) {
            if (const std::optional<Change> change = remedy_for(obstacle.reason)) {
                all.insert(*change);
            }
        }
        return one.outcomes.contains(all) && !one.outcomes.at(all);
    }

    [[nodiscard]] Refusal by_contrast(const Case& one) const {
        for (const Obstacle& obstacle : one.obstacles) {
            if (!harmless_.contains(obstacle.reason) && !fails_when_clear(one)) {
                return {obstacle};
            }
        }
        for (const auto& [trait, seen] : fired_traits_) {
            if (const std::string own = trait_of(graph_, one.site.nodes, trait); !seen.contains(own)) {
                return {.obstacle = about(one.site, trait), .trait = own, .fired_trait = *seen.begin()};
            }
        }
        return {about(one.site, Reason::unknown)};
    }

    /// With no site that fired to go by. Many fusions keep a middle result or work in place, so those count
    /// only when no site is free of them.
    [[nodiscard]] Refusal by_graph(const Case& one, const std::vector<Case>& all) const {
        if (fails_when_clear(one)) {
            return {about(one.site, Reason::no_such_fusion), true};
        }
        const auto is_everywhere = [&](Reason reason) {
            const auto [known, is_new] = everywhere_.try_emplace(reason);
            if (is_new) {
                known->second =
                    std::ranges::all_of(all, [&](const Case& each) { return holds(each.obstacles, reason); });
            }
            return known->second;
        };
        for (const Obstacle& obstacle : one.obstacles) {
            const Reason reason = obstacle.reason;
            const bool is_telling = reason == Reason::view_between || reason == Reason::node_between ||
                                    (reason == Reason::columns && graph_[obstacle.subject].is_product()) ||
                                    ((reason == Reason::second_reader || reason == Reason::is_output ||
                                      reason == Reason::partial_overlap) &&
                                     is_everywhere(reason));
            if (is_telling) {
                return {obstacle};
            }
        }
        return {about(one.site, Reason::no_such_fusion)};
    }

    const Graph& graph_;
    const Placement& placement_;
    bool fired_ = false;
    std::set<Reason> harmless_; // a site fired in spite of it
    std::map<Reason, std::set<std::string>> fired_traits_;
    mutable std::map<Reason, bool> everywhere_;
};

std::vector<Site> without_leftovers(std::vector<Site> sites) {
    std::set<Id> fused;
    for (const Site& site : sites) {
        if (site.is_one_group) {
            fused.insert(site.nodes.begin(), site.nodes.end());
        }
    }
    std::erase_if(sites, [&](const Site& site) {
        return !site.is_one_group &&
               std::ranges::any_of(site.nodes, [&](Id node) { return fused.contains(node); });
    });
    return sites;
}

std::vector<Refusal> gathered(const Graph& graph, const std::vector<Refusal>& singles) {
    std::vector<Refusal> refusals;
    for (const Refusal& single : singles) {
        const auto same = std::ranges::find_if(refusals, [&](const Refusal& refusal) {
            return refusal.obstacle.reason == single.obstacle.reason &&
                   refusal.is_confirmed == single.is_confirmed && refusal.fires_with == single.fires_with;
        });
        if (same == refusals.end()) {
            refusals.push_back(single);
            continue;
        }
        same->sites.push_back(single.sites.front());
        if (graph.is_better_example(single.obstacle.subject, same->obstacle.subject)) {
            same->obstacle = single.obstacle;
            same->trait = single.trait;
        }
    }
    std::ranges::sort(refusals, {}, [](const Refusal& refusal) {
        return std::pair(-std::ssize(refusal.sites), refusal.sites.front().nodes.back());
    });
    return refusals;
}

} // namespace

Replays::Replays(const Graph& graph, std::span<const Replay> replays) : graph_(graph) {
    for (const Replay& replay : replays) {
        if (replay.fired) {
            outcomes_[likeness_of(graph, replay.nodes)][replay.changes] = *replay.fired;
        }
    }
}

Replays::Outcomes Replays::of(std::span<const Id> nodes) const {
    const auto found = outcomes_.empty() ? outcomes_.end() : outcomes_.find(likeness_of(graph_, nodes));
    return found == outcomes_.end() ? Outcomes{} : found->second;
}

PatternAccount account_for(const Pattern& pattern, bool was_asked, const Graph& graph,
                           const Placement& placement, const Replays& replays) {
    PatternAccount account{pattern, was_asked};
    Inquiry inquiry(graph, placement);
    std::vector<Case> refused;
    std::vector<Refusal> hazards;
    for (const Site& site : was_asked ? sites_of(pattern, graph, placement)
                                      : without_leftovers(sites_of(pattern, graph, placement))) {
        ++account.matched;
        Case one = inquiry.case_of(site, replays);
        const std::optional<bool> fired = inquiry.did_fire(one);
        if (!fired) {
            account.unknown.push_back(site);
            if (!one.obstacles.empty() && one.obstacles.front().reason != Reason::exact_alias) {
                hazards.push_back({.obstacle = one.obstacles.front(), .sites = {site}});
            }
        } else if (*fired) {
            ++account.fired;
            inquiry.add_fired(one);
        } else {
            refused.push_back(std::move(one));
        }
    }
    account.refusals = gathered(graph, inquiry.explain(refused));
    account.hazards = gathered(graph, hazards);
    return account;
}

} // namespace fuselab::bench::analysis
