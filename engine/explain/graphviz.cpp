#include "engine/explain/graphviz.hpp"

#include "engine/graph/access.hpp"
#include "engine/graph/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <map>
#include <set>

namespace fuselab::engine {
namespace {

constexpr std::array device_fills = {"#dbeafe", "#dcfce7", "#fef3c7", "#fce7f3"};

/// "attn_q" for "blk.3.attn_q.weight". Every name is one that the engine itself spelt, so none needs
/// escaping.
std::string_view short_name(std::string_view name) {
    if (name.starts_with("blk.")) {
        name.remove_prefix(name.find('.', 4) + 1);
    }
    return name.substr(0, name.find(".weight"));
}

/// A box for each operation, naming the weights that it reads, and an arrow for each activation or cache.
class Drawing {
public:
    Drawing(const Graph& graph, std::string side, std::span<const std::string> device_names)
        : graph_(graph), side_(std::move(side)), device_names_(device_names) {}

    std::string of_layer(std::int64_t layer) {
        const std::vector<const Node*> nodes = nodes_of_layer(graph_, layer);
        for (std::size_t i = 0; i < nodes.size(); ++i) {
            draw(*nodes[i], fmt::format("{}_{}", side_, i));
        }
        return fmt::format(
            "  subgraph cluster_{0} {{\n    label=\"layer {1} {0}: {2} operations\";\n{3}  }}\n", side_,
            layer, nodes.size(), lines_);
    }

private:
    void draw(const Node& node, const std::string& box) {
        const Access access = access_of(node.op);
        std::vector<std::string_view> weights;
        std::set<TensorId> seen;
        for (const TensorId id : access.reads) {
            if (!seen.insert(id).second) {
                continue;
            }
            if (graph_[id].role == Role::weight) {
                weights.push_back(short_name(graph_[id].name));
            } else if (graph_[id].role == Role::scratch || graph_[id].view || writers_.contains(id)) {
                const std::string from = source_of(graph_.owner(id));
                lines_ += fmt::format("    {} -> {} [label=\" {}\"];\n", from, box, shape_of(graph_[id]));
            }
        }
        std::string label = title_of(node.op);
        if (device_names_.size() > 1) {
            label += " on " + device_names_[node.device];
        }
        if (!weights.empty()) {
            label += fmt::format("\\n{}", fmt::join(weights, ", "));
        }
        lines_ += fmt::format("    {} [label=\"{}\", fillcolor=\"{}\"];\n", box, label,
                              device_fills.at(node.device % device_fills.size()));
        for (const TensorId id : access.writes) {
            writers_[id] = box;
        }
    }

    /// What an earlier layer wrote enters as its bare name.
    std::string source_of(TensorId id) {
        const auto [entry, is_new] = writers_.try_emplace(id, fmt::format("{}_in_{}", side_, index_of(id)));
        if (is_new) {
            lines_ += fmt::format("    {} [label=\"{}\", shape=plaintext, style=\"\"];\n", entry->second,
                                  graph_[id].name);
        }
        return entry->second;
    }

    const Graph& graph_;
    std::string side_;
    std::span<const std::string> device_names_;
    std::map<TensorId, std::string> writers_;
    std::string lines_;
};

} // namespace

std::string to_graphviz(const Explanation& explanation, std::int64_t layer,
                        std::span<const std::string> device_names) {
    return "digraph fusion {\n"
           "  graph [fontname=Helvetica, color=gray60, ranksep=0.3];\n"
           "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\"];\n"
           "  edge [fontname=Helvetica, fontsize=8, color=gray40, fontcolor=gray30];\n" +
           Drawing(explanation.unfused.graph, "before", device_names).of_layer(layer) +
           Drawing(explanation.fused.graph, "after", device_names).of_layer(layer) + "}\n";
}

} // namespace fuselab::engine
