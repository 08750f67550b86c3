#include "bench/core/kernel_name.hpp"
#include "bench/report/step/phrases.hpp"
#include "bench/report/step/step_report.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

namespace fuselab::bench {
namespace {

std::string for_label(std::string_view text) {
    return replaced(replaced(printable(text), "\\", "\\\\"), "\"", "\\\"");
}

std::string frame_label(const analysis::Account& account, const analysis::Group& group) {
    std::string label = group.basis == analysis::Basis::uncertain ? "uncertain\\n" : "";
    for (const std::size_t launch : group.launches) {
        label += for_label(kernel_family(short_kernel_name(account.step.launches[launch].kernel))) + "\\n";
    }
    if (account.costs.total_nanoseconds() && !group.launches.empty()) {
        label += fmt::format("{:.1f} µs", account.costs.nanoseconds(group.launches) / 1e3);
    }
    return label;
}

} // namespace

std::string layer_drawing(const analysis::Account& account, std::optional<std::size_t> layer) {
    const analysis::Graph& graph = account.graph;
    std::string text = "digraph layer {\n  node [shape=box, fontname=Helvetica, fontsize=10];\n"
                       "  graph [fontname=Helvetica, fontsize=9, labeljust=l];\n";
    std::set<analysis::Id> drawn;
    for (const analysis::Group& group : groups_of_layer(account, layer)) {
        text +=
            fmt::format("  subgraph cluster_{} {{\n    label=\"{}\"; {};\n", group.nodes.front(),
                        frame_label(account, group),
                        group.nodes.size() > 1 ? "style=filled; fillcolor=\"#d8ecd8\"" : "color=lightgray");
        for (const analysis::Id node : group.nodes) {
            text += fmt::format("    n{} [label=\"{}\\n{}\"];\n", node, for_label(graph[node].op),
                                for_label(graph[node].name));
            drawn.insert(node);
        }
        text += "  }\n";
    }
    for (const analysis::Id node : std::set(drawn)) {
        for (const analysis::Id source : graph[node].sources) {
            const analysis::Id origin = graph.origin(source);
            if (graph[origin].is_leaf) {
                continue; // weights and caches would double the boxes
            }
            if (drawn.insert(origin).second) {
                text += fmt::format("  n{} [label=\"{}\", shape=plaintext];\n", origin,
                                    for_label(graph[origin].name));
            }
            text += fmt::format("  n{} -> n{}{};\n", origin, node, origin == source ? "" : " [style=dashed]");
        }
    }
    return text + "}\n";
}

} // namespace fuselab::bench
