#include "bench/core/names.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/step/phrases.hpp"
#include "bench/report/step/step_report.hpp"

namespace fuselab::bench {
namespace {

Json scaled(std::optional<double> value, double factor) {
    return value ? Json(*value * factor) : Json();
}

Json gain_json(const std::optional<analysis::Gain>& gain) {
    return gain ? Json{gain->low, gain->high} : Json();
}

Json place_json(const analysis::Tensor& tensor) {
    return {{"name", tensor.name}, {"address", tensor.address}, {"bytes", tensor.bytes}};
}

Json refusals_json(const analysis::Graph& graph, const std::vector<analysis::Refusal>& refusals) {
    Json list = Json::array();
    for (const analysis::Refusal& refusal : refusals) {
        const auto& [reason, subject, other] = refusal.obstacle;
        Json json{{"reason", name_of(reason)},
                  {"sites", refusal.sites.size()},
                  {"example", graph[subject].name},
                  {"detail", cause_text(graph, refusal)},
                  {"confirmed", refusal.is_confirmed}};
        if (refusal.is_confirmed) {
            json["replay"] = proof_text(refusal);
        }
        if (reason == analysis::Reason::exact_alias || reason == analysis::Reason::partial_overlap) {
            json["overlap"] = {{"output", place_json(graph[subject])}, {"input", place_json(graph[other])}};
        }
        list.push_back(json);
    }
    return list;
}

Json pattern_json(const analysis::Graph& graph, const analysis::PatternAccount& pattern) {
    const bool is_known = pattern.matched == 0 || pattern.unknown.size() < pattern.matched;
    return {{"ops", pattern.pattern},
            {"matched", pattern.matched},
            {"fired", is_known ? Json(pattern.fired) : Json()},
            {"unknown", pattern.unknown.size()},
            {"refused", refusals_json(graph, is_known ? pattern.refusals : pattern.hazards)}};
}

Json account_json(const analysis::Account& account) {
    const analysis::Step& step = account.step;
    const analysis::Graph& graph = account.graph;
    const std::optional<double> total = account.costs.total_nanoseconds();
    const auto if_traced = [&](std::size_t count) { return step.launches.empty() ? Json() : Json(count); };
    Json json{{"arm", step.arm},
              {"model", or_null(step.model)},
              {"device", or_null(step.device)},
              {"tokens", graph.tokens()},
              {"nodes", graph.nodes().size()},
              {"uncertain_nodes", account.nodes_that_are(analysis::Basis::uncertain)},
              {"launches", if_traced(step.launches.size())},
              {"stray_launches", if_traced(account.stray_launches())},
              {"why_untraced", or_null(step.why_untraced)},
              {"kernel_microseconds", scaled(total, 1e-3)},
              {"step_microseconds", step.timing ? Json(step.timing->step_seconds * 1e6) : Json()},
              {"products", account.products.count},
              {"activations", account.products.activations},
              {"conversions", if_traced(account.products.conversions)},
              {"groups", Json::array()},
              {"patterns", Json::array()},
              {"candidates", Json::array()}};
    for (const analysis::GroupKind& kind : account.kinds) {
        json["groups"].push_back({{"ops", kind.ops},
                                  {"kernels", kind.kernels},
                                  {"sites", kind.sites},
                                  {"launches", if_traced(kind.launches)},
                                  {"microseconds", scaled(kind.nanoseconds, 1e-3)},
                                  {"share_percent", scaled(kind.nanoseconds, 100 / total.value_or(1))},
                                  {"basis", name_of(kind.basis)},
                                  {"example", graph[kind.example].name}});
    }
    for (const analysis::PatternAccount& pattern : account.patterns) {
        json["patterns"].push_back(pattern_json(graph, pattern));
    }
    for (const analysis::Candidate& candidate : account.candidates) {
        json["candidates"].push_back({{"ops", candidate.ops},
                                      {"kind", name_of(candidate.kind)},
                                      {"sites", candidate.sites},
                                      {"launches_saved", candidate.saving.launches},
                                      {"gain_percent", gain_json(candidate.gain)},
                                      {"seconds_to_resolve", scaled(candidate.seconds_to_resolve, 1)},
                                      {"example", graph[candidate.example].name}});
    }
    return json;
}

} // namespace

nlohmann::ordered_json steps_json(const Accounts& accounts) {
    Json arms = Json::array();
    for (const analysis::Account& account : accounts) {
        arms.push_back(account_json(account));
        if (&account != &accounts.front()) {
            arms.back()["predicted_gain_percent"] = gain_json(predicted_gain(accounts.front(), account));
        }
    }
    return {{"arms", arms}};
}

} // namespace fuselab::bench
