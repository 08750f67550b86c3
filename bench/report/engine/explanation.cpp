#include "bench/report/engine/explanation.hpp"

#include "bench/report/json_values.hpp"
#include "engine/graph/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fuselab::bench {
namespace {

using engine::Explanation;
using engine::size_in_words;
using engine::Variant;

template <class Counts>
std::int64_t total_of(const Counts& counts) {
    std::int64_t total = 0;
    for (const auto& [name, count] : counts) {
        total += count;
    }
    return total;
}

std::vector<std::string> layer_titles(const Variant& variant, std::int64_t layer) {
    std::vector<std::string> titles;
    for (const engine::Node* node : engine::nodes_of_layer(variant.graph, layer)) {
        titles.push_back(engine::title_of(node->op));
    }
    return titles;
}

/// A zero is left blank, so that the eye finds what happened.
Text count_cell(std::int64_t count, Tone tone = Tone::plain) {
    return {count == 0 ? "" : std::to_string(count), tone};
}

Heading title(const ExplainedModel& explained) {
    const engine::Hyperparameters& sizes = explained.explanation.sizes;
    const std::string experts =
        sizes.experts > 0 ? fmt::format(", {} of {} experts", sizes.experts_used, sizes.experts) : "";
    return {explained.model,
            fmt::format("{}, {} layers{}, on {}{} ({})", sizes.architecture, sizes.layers, experts,
                        explained.logical_devices ? "logical " : "", fmt::join(explained.hardware.names, "/"),
                        explained.hardware.backend->devices().front().description),
            2};
}

Table passes_table(const Explanation& explanation) {
    Table table{{{"pass"},
                 {"matched", Align::right},
                 {"fired", Align::right},
                 {"shadowed", Align::right},
                 {"refused", Align::right},
                 {"why"}}};
    for (const engine::PassCounters& counters : explanation.passes) {
        std::vector<std::string> reasons;
        if (!counters.on) {
            reasons.emplace_back("off");
        }
        for (const auto& [taker, count] : counters.shadowed) {
            reasons.push_back(fmt::format("{} shadowed by {}", count, taker));
        }
        for (const auto& [reason, count] : counters.refused) {
            reasons.push_back(fmt::format("{} refused: {}", count, reason));
        }
        table.rows.push_back({{std::string(counters.pass->name), Tone::code},
                              std::to_string(counters.matched),
                              {std::to_string(counters.fired), counters.fired > 0 ? Tone::good : Tone::plain},
                              std::to_string(total_of(counters.shadowed)),
                              {std::to_string(total_of(counters.refused)),
                               counters.refused.empty() ? Tone::plain : Tone::caution},
                              {reasons.empty() ? "" : reasons.front(), Tone::faint}});
        for (std::size_t i = 1; i < reasons.size(); ++i) {
            table.rows.push_back({"", "", "", "", "", {reasons[i], Tone::faint}});
        }
    }
    return table;
}

Table work_table(const ExplainedModel& explained) {
    Table table{{{""}, {"unfused", Align::right}, {"fused", Align::right}}};
    const auto row = [&](const std::string& label, auto figure) {
        table.rows.push_back(
            {label, figure(explained.explanation.unfused), figure(explained.explanation.fused)});
    };
    row("launches",
        [](const Variant& v) { return v.launches ? std::to_string(total_of(*v.launches)) : "unknown"; });
    row("operations", [](const Variant& v) { return std::to_string(v.graph.nodes.size()); });
    row(fmt::format("operations in layer {}", explained.layer),
        [&](const Variant& v) { return std::to_string(layer_titles(v, explained.layer).size()); });
    row("weights read", [](const Variant& v) { return size_in_words(v.traffic.weight_bytes); });
    row("KV cache read", [](const Variant& v) { return size_in_words(v.traffic.cache_bytes); });
    row("activations read and written",
        [](const Variant& v) { return size_in_words(v.traffic.activation_bytes); });
    return table;
}

Table kernels_table(engine::LaunchCounts unfused, engine::LaunchCounts fused) {
    Table table{{{"kernel"}, {"unfused", Align::right}, {"fused", Align::right}}};
    engine::LaunchCounts either = unfused;
    either.insert(fused.begin(), fused.end());
    for (const auto& [kernel, count] : either) {
        table.rows.push_back({{kernel, Tone::code}, count_cell(unfused[kernel]), count_cell(fused[kernel])});
    }
    return table;
}

Table memory_table(const ExplainedModel& explained) {
    Table table{{{"device"}}};
    for (const char* column : {"weights", "KV cache", "activations", "workspace", "total", "available"}) {
        table.columns.push_back({column, Align::right});
    }
    for (std::size_t i = 0; i < explained.hardware.names.size(); ++i) {
        const engine::DeviceFootprint& device = explained.explanation.footprint[i];
        const std::optional<std::size_t> limit = explained.hardware.limits[i];
        const bool too_much = limit && device.total_bytes() > *limit;
        table.rows.push_back({explained.hardware.names[i],
                              size_in_words(device.weight_bytes),
                              size_in_words(device.cache_bytes),
                              size_in_words(device.activation_bytes),
                              size_in_words(device.workspace_bytes),
                              {size_in_words(device.total_bytes()), too_much ? Tone::bad : Tone::strong},
                              limit ? size_in_words(*limit) : "unknown"});
    }
    return table;
}

Json json_of(const engine::PassCounters& counters) {
    return {{"name", counters.pass->name},
            {"pattern", counters.pass->pattern},
            {"bit_exact", counters.pass->bit_exact},
            {"on", counters.on},
            {"matched", counters.matched},
            {"fired", counters.fired},
            {"shadowed", total_of(counters.shadowed)},
            {"refused", total_of(counters.refused)},
            {"shadowed_by", counters.shadowed},
            {"refusals", counters.refused}};
}

Json json_of(const Variant& variant, std::int64_t layer) {
    return {{"launches", variant.launches ? Json(total_of(*variant.launches)) : Json()},
            {"kernels", or_null(variant.launches)},
            {"operations", variant.graph.nodes.size()},
            {"layer_operations", layer_titles(variant, layer)},
            {"weight_bytes", variant.traffic.weight_bytes},
            {"cache_bytes", variant.traffic.cache_bytes},
            {"activation_bytes", variant.traffic.activation_bytes}};
}

} // namespace

Document explanation_document(const ExplainedModel& explained) {
    const Explanation& explanation = explained.explanation;
    const std::int64_t tokens = explanation.batch.tokens;
    Document document = {
        title(explained), passes_table(explanation),
        Heading{tokens == 1 ? "A decoded token" : fmt::format("A micro-batch of {} tokens", tokens),
                fmt::format("at depth {}", explained.depth)},
        work_table(explained)};
    if (explanation.unfused.launches && explanation.fused.launches) {
        document.emplace_back(kernels_table(*explanation.unfused.launches, *explanation.fused.launches));
    }
    document.emplace_back(Heading{"Memory", fmt::format("for a context of {}", explained.context)});
    document.emplace_back(memory_table(explained));
    if (explanation.misfit) {
        document.emplace_back(Paragraph{{{*explanation.misfit, Tone::bad}}});
    }
    return document;
}

Json explanation_json(const ExplainedModel& explained) {
    const Explanation& explanation = explained.explanation;
    Json json = {{"model", explained.model},
                 {"architecture", explanation.sizes.architecture},
                 {"layers", explanation.sizes.layers},
                 {"tokens", explanation.batch.tokens},
                 {"depth", explained.depth},
                 {"context", explained.context},
                 {"layer", explained.layer},
                 {"passes", Json::array()},
                 {"unfused", json_of(explanation.unfused, explained.layer)},
                 {"fused", json_of(explanation.fused, explained.layer)},
                 {"devices", Json::array()},
                 {"misfit", or_null(explanation.misfit)}};
    for (const engine::PassCounters& counters : explanation.passes) {
        json["passes"].push_back(json_of(counters));
    }
    for (std::size_t i = 0; i < explanation.footprint.size(); ++i) {
        const engine::DeviceFootprint& device = explanation.footprint[i];
        json["devices"].push_back({{"name", explained.hardware.names[i]},
                                   {"description", explained.hardware.backend->devices()[i].description},
                                   {"logical", explained.logical_devices},
                                   {"weight_bytes", device.weight_bytes},
                                   {"cache_bytes", device.cache_bytes},
                                   {"activation_bytes", device.activation_bytes},
                                   {"workspace_bytes", device.workspace_bytes},
                                   {"total_bytes", device.total_bytes()},
                                   {"available_bytes", or_null(explained.hardware.limits[i])}});
    }
    return json;
}

} // namespace fuselab::bench
