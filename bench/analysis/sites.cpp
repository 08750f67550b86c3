#include "bench/analysis/sites.hpp"

#include "bench/core/names.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace fuselab::bench::analysis {
namespace {

constexpr std::size_t longest_pattern = 32;

/// For each op of a pattern: the nodes at which the pattern so far ends, each with the node that feeds it.
using Chains = std::vector<std::map<Id, Id>>;

template <class Allowed>
Chains chains_of(const Pattern& pattern, const Graph& graph, Allowed may_follow) {
    Chains chains(pattern.size());
    for (const Id node : graph.nodes()) {
        if (graph[node].op == pattern.front()) {
            chains[0][node] = node;
        }
    }
    for (std::size_t length = 1; length < pattern.size(); ++length) {
        for (const auto& [feeder, unused] : chains[length - 1]) {
            for (const Id reader : graph.readers(feeder)) {
                if (graph[reader].op == pattern[length] && may_follow(feeder, reader)) {
                    chains[length][reader] = feeder; // the latest stays
                }
            }
        }
    }
    return chains;
}

void follow_back(const Chains& chains, std::size_t length, Id node, std::set<Id>& nodes) {
    while (length-- > 0) {
        nodes.insert(node);
        node = chains[length].at(node);
    }
}

std::size_t nodes_from_to(const Graph& graph, Id first, Id last) {
    return std::ranges::upper_bound(graph.nodes(), last) - std::ranges::lower_bound(graph.nodes(), first);
}

/// A twin is another chain into the last node. It belongs to the site when nothing else runs between them.
std::vector<Id> with_twins(const Graph& graph, const Chains& chains, Id last) {
    std::set<Id> nodes;
    follow_back(chains, chains.size(), last, nodes);
    for (const Id source : graph[last].sources) {
        if (const Id feeder = graph.origin(source); chains[chains.size() - 2].contains(feeder)) {
            std::set<Id> more = nodes;
            follow_back(chains, chains.size() - 1, feeder, more);
            if (nodes_from_to(graph, *more.begin(), last) == more.size()) {
                nodes = more;
            }
        }
    }
    return {nodes.begin(), nodes.end()};
}

using Obstacles = std::map<Reason, Obstacle>;

void note(Obstacles& found, Reason reason, Id subject, Id other) {
    found.try_emplace(reason, Obstacle{reason, subject, other});
}

void find_intruders(const Graph& graph, std::span<const Id> nodes, Obstacles& found) {
    for (std::size_t index = 0; index + 1 < nodes.size(); ++index) {
        for (Id id = nodes[index] + 1; id < nodes[index + 1] && !found.contains(Reason::node_between); ++id) {
            if (!graph[id].is_leaf) {
                note(found, graph[id].is_view() ? Reason::view_between : Reason::node_between, nodes[index],
                     id);
            }
        }
    }
    if (found.contains(Reason::node_between)) {
        found.erase(Reason::view_between); // those may be the intruder's own
        for (const Id node : nodes) {
            for (const Id source : graph[node].sources) {
                if (graph[source].is_view() && std::ranges::binary_search(nodes, graph.origin(source))) {
                    note(found, Reason::view_between, graph.origin(source), source);
                }
            }
        }
    }
}

void find_readers(const Graph& graph, std::span<const Id> nodes, Obstacles& found) {
    for (const Id middle : nodes.first(nodes.size() - 1)) {
        if (graph.is_output(middle)) {
            note(found, Reason::is_output, middle, middle);
        }
        for (const Id reader : graph.readers(middle)) {
            if (!std::ranges::binary_search(nodes, reader)) {
                note(found, Reason::second_reader, middle, reader);
                break;
            }
        }
    }
}

/// A copy names its destination among its sources, which is no overlap.
bool is_destination(const Graph& graph, Id input, Id output) {
    return graph[output].address == graph[input].address && graph[graph.origin(input)].is_leaf &&
           graph[output].sources.back() == input && graph[output].sources.size() > 1 &&
           (graph[output].borrows_memory || graph[output].ggml_op.empty());
}

void find_overlaps(const Graph& graph, std::span<const Id> nodes, Obstacles& found) {
    const std::vector<Id> inputs = graph.inputs_of(nodes);
    for (const Id output : nodes) {
        if (output != nodes.back() && !graph.leaves(output, nodes)) {
            continue;
        }
        for (const Id input : inputs) {
            if (graph[output].overlaps(graph[input]) && !is_destination(graph, input, output)) {
                const bool is_exact = graph[output].address == graph[input].address &&
                                      graph[output].bytes == graph[input].bytes;
                note(found, is_exact ? Reason::exact_alias : Reason::partial_overlap, output, input);
            }
        }
    }
}

bool has_gaps(const Tensor& tensor) {
    const bool is_permuted = tensor.sizes[1] > 1 && tensor.strides[1] < tensor.strides[0];
    const bool has_wide_rows = tensor.type == "f32" && tensor.sizes[1] > 1 &&
                               tensor.strides[1] != tensor.sizes[0] * std::int64_t{sizeof(float)};
    const bool has_wide_planes =
        tensor.sizes[2] > 1 &&
        tensor.strides[2] / std::max<std::int64_t>(tensor.sizes[1], 1) != tensor.strides[1];
    return is_permuted || has_wide_rows || has_wide_planes;
}

std::string shape_text(const Tensor& tensor) {
    std::span<const std::int64_t> sizes = tensor.sizes;
    while (sizes.size() > 1 && sizes.back() == 1) {
        sizes = sizes.first(sizes.size() - 1);
    }
    return fmt::format("{}", fmt::join(sizes, "x"));
}

} // namespace

Pattern parse_pattern(std::string_view text) {
    if (!contains(text, ",") && contains(text, "_") && text != upper_case(text)) {
        return {std::string(trimmed(text))};
    }
    Pattern pattern;
    for (const std::string_view op : items_of(text, ',')) {
        pattern.push_back(upper_case(op));
    }
    if (pattern.size() < 2 || pattern.size() > longest_pattern || std::ranges::count(pattern, "") > 0) {
        throw Error(
            ErrorKind::bad_input, fmt::format("'{}' is no pattern", excerpt(text)),
            fmt::format("give 2 to {} ops with commas between, as in ADD,RMS_NORM,MUL", longest_pattern));
    }
    return pattern;
}

Pattern pattern_of(const Graph& graph, std::span<const Id> nodes) {
    std::map<Id, Pattern> longest;
    for (const Id node : nodes) {
        Pattern pattern;
        for (const Id source : graph[node].sources) {
            const auto before = longest.find(graph.origin(source));
            if (before != longest.end() && before->second.size() > pattern.size()) {
                pattern = before->second;
            }
        }
        pattern.push_back(graph[node].op);
        longest[node] = pattern;
    }
    return longest.at(nodes.back());
}

std::set<Pattern> commonest(const std::vector<Pattern>& seen) {
    constexpr std::size_t most_patterns = 256;
    std::map<Pattern, std::size_t> counts;
    for (const Pattern& pattern : seen) {
        counts[pattern] += 1;
    }
    std::multimap<std::size_t, Pattern, std::greater<>> ranked;
    for (const auto& [pattern, count] : counts) {
        ranked.emplace(count, pattern);
    }
    std::set<Pattern> patterns;
    for (const auto& [count, pattern] : ranked) {
        if (pattern.size() > 1 && patterns.size() < most_patterns) {
            patterns.insert(pattern);
        }
    }
    return patterns;
}

std::vector<Site> sites_of(const Pattern& pattern, const Graph& graph, const Placement& placement) {
    const Chains all = chains_of(pattern, graph, [](Id, Id) { return true; });
    const Chains fused =
        chains_of(pattern, graph, [&](Id feeder, Id reader) { return placement.together(feeder, reader); });
    std::vector<Site> sites;
    for (const auto& [last, unused] : all.back()) {
        const bool is_fused = fused.back().contains(last);
        sites.push_back({with_twins(graph, is_fused ? fused : all, last), is_fused});
    }
    return sites;
}

Pattern pattern_named_by(std::string_view kernel, const Graph& graph, const Placement& placement) {
    std::set<std::string> ops;
    for (const Id node : graph.nodes()) {
        ops.insert(graph[node].op);
    }
    const std::string name = upper_case(kernel) + "_";
    Pattern pattern;
    for (std::size_t start = 0; start < name.size() && pattern.size() < longest_pattern;) {
        // Of MUL and MUL_MAT the longer comes later in the set.
        const auto op = std::find_if(ops.rbegin(), ops.rend(), [&](const std::string& one) {
            return std::string_view(name).substr(start).starts_with(one + "_");
        });
        if (op != ops.rend()) {
            start += pattern.emplace_back(*op).size();
        }
        start = name.find('_', start) + 1;
    }
    if (pattern.size() < 2) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("'{}' does not spell two of the graph's ops", excerpt(kernel)),
                    "list the ops, as in --pattern ADD,RMS_NORM,MUL");
    }
    std::set<std::vector<std::string>> tails;
    for (const Site& site : sites_of(pattern, graph, placement)) {
        const std::vector<Id>& group = placement.group_of(site.nodes.back()).nodes;
        tails.insert(graph.ops_of({std::ranges::upper_bound(group, site.nodes.back()), group.end()}));
    }
    if (tails.size() == 1) {
        pattern.insert(pattern.end(), tails.begin()->begin(), tails.begin()->end());
    }
    return pattern;
}

std::vector<Obstacle> obstacles_at(const Graph& graph, std::span<const Id> nodes) {
    Obstacles found;
    find_intruders(graph, nodes, found);
    find_readers(graph, nodes, found);
    find_overlaps(graph, nodes, found);
    const auto wide =
        std::ranges::find_if(nodes, [&](Id node) { return graph.token_dimension(node).has_value(); });
    if (wide != nodes.end()) {
        note(found, Reason::columns, *wide, *wide);
    }
    std::vector<Obstacle> obstacles;
    for (const auto& [reason, obstacle] : found) {
        obstacles.push_back(obstacle);
    }
    return obstacles;
}

std::string trait_of(const Graph& graph, std::span<const Id> nodes, Reason trait) {
    std::vector<std::string> parts;
    for (const Id input : graph.inputs_of(nodes)) {
        const Tensor& tensor = graph[input];
        if (trait == Reason::type) {
            parts.push_back(tensor.type);
        } else if (trait == Reason::stride) {
            parts.emplace_back(has_gaps(tensor) ? "strided" : "contiguous");
        } else {
            parts.push_back(shape_text(tensor));
        }
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::string likeness_of(const Graph& graph, std::span<const Id> nodes) {
    std::string likeness = graph[nodes.back()].buffer;
    for (const Id node : nodes) {
        likeness += fmt::format(" {} {}", graph[node].op, shape_text(graph[node]));
    }
    for (const Reason trait : {Reason::type, Reason::stride, Reason::shape}) {
        likeness += "; " + trait_of(graph, nodes, trait);
    }
    for (const Obstacle& obstacle : obstacles_at(graph, nodes)) {
        // Rules on overlaps tell one operand from another, and a leaf from a result.
        const std::vector<Id> inputs = graph.inputs_of(nodes);
        likeness += fmt::format("; {} {} {}", name_of(obstacle.reason),
                                std::ranges::find(inputs, obstacle.other) - inputs.begin(),
                                graph[obstacle.other].is_leaf);
    }
    return likeness;
}

} // namespace fuselab::bench::analysis
