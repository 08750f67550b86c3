#include "bench/report/step/phrases.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using analysis::Reason;

std::string with_place(const analysis::Tensor& tensor) {
    return fmt::format("{} ({} B at {:#x})", tensor.name, tensor.bytes, tensor.address);
}

} // namespace

std::string ops_text(std::span<const std::string> ops) {
    std::vector<std::string> parts;
    for (auto op = ops.begin(); op != ops.end();) {
        const auto next = std::find_if(op, ops.end(), [&](const std::string& other) { return other != *op; });
        parts.push_back(next - op > 1 ? fmt::format("{} x{}", *op, next - op) : *op);
        op = next;
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

std::string cause_text(const analysis::Graph& graph, const analysis::Refusal& refusal) {
    const analysis::Tensor& subject = graph[refusal.obstacle.subject];
    const analysis::Tensor& other = graph[refusal.obstacle.other];
    switch (refusal.obstacle.reason) {
    case Reason::view_between:
        return fmt::format("a {} lies between, after {}", other.op, subject.name);
    case Reason::node_between:
        return fmt::format("{} {} runs between, after {}", other.op, other.name, subject.name);
    case Reason::is_output:
        return fmt::format("{} is an output of the graph", subject.name);
    case Reason::second_reader:
        return fmt::format("{} has a second reader, {} {}", subject.name, other.op, other.name);
    case Reason::columns:
        return fmt::format("{} has {} columns", subject.name, graph.tokens());
    case Reason::taken:
        return fmt::format("another fusion took {} {}", subject.op, subject.name);
    case Reason::partial_overlap:
        return fmt::format("{} partly overlaps its input {}", with_place(subject), with_place(other));
    case Reason::exact_alias:
        return fmt::format("{} lies exactly on its input {}", with_place(subject), other.name);
    case Reason::type:
    case Reason::stride:
    case Reason::shape:
        return fmt::format("the inputs of {} are {}; where it fired, {}", subject.name, refusal.trait,
                           refusal.fired_trait);
    case Reason::no_such_fusion:
        return "this build has no such fusion, or none for this device";
    case Reason::unknown:
        break;
    }
    return fmt::format("the graph shows no cause at {}", subject.name);
}

std::string proof_text(const analysis::Refusal& refusal) {
    constexpr std::array<std::string_view, 5> conditions = {"without the view", "with no node between",
                                                            "with no second reader", "with separate buffers",
                                                            "at one column"};
    static_assert(conditions.size() == names_of(analysis::Change{}).size());
    if (!refusal.is_confirmed) {
        return "";
    }
    if (refusal.obstacle.reason == Reason::no_such_fusion) {
        return "fires in no form on this device";
    }
    std::vector<std::string_view> needed;
    for (const analysis::Change change : refusal.fires_with) {
        needed.push_back(conditions.at(static_cast<std::size_t>(change)));
    }
    return needed.empty() ? "fires by itself" : fmt::format("fires {}", fmt::join(needed, " and "));
}

std::span<const analysis::Group> groups_of_layer(const analysis::Account& account,
                                                 std::optional<std::size_t> layer) {
    const std::vector<std::span<const analysis::Group>> layers = account.layers();
    if (layer && *layer >= layers.size()) {
        throw Error(ErrorKind::bad_input, layers.empty() ? "the graph's weights name no layers"
                                                         : fmt::format("the model has layers 0 to {}, not {}",
                                                                       layers.size() - 1, *layer));
    }
    return layers.empty() ? account.placement.groups() : layers[layer.value_or((layers.size() - 1) / 2)];
}

} // namespace fuselab::bench
