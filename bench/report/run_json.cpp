#include "bench/core/differences.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/report/checks.hpp"
#include "bench/report/conditions.hpp"
#include "bench/report/cost_section.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

namespace fuselab::bench {
namespace {

Json json_of(const Properties& properties) {
    Json json = Json::object();
    for (const auto& [key, value] : properties) {
        json[key] = std::visit([](const auto& each) { return Json(each); }, value);
    }
    return json;
}

Json json_of(const std::optional<Failure>& failure) {
    if (!failure) {
        return nullptr;
    }
    return {
        {"status", name_of(failure->status)}, {"message", failure->message}, {"log_tail", failure->log_tail}};
}

Json json_of(const std::optional<Interval>& interval) {
    return interval ? Json::array({interval->low_percent, interval->high_percent}) : Json();
}

Json json_of(const Estimate& estimate) {
    return {{"change_percent", estimate.change_percent}, {"interval_percent", json_of(estimate.interval)}};
}

Json launches_of(const Cell& cell) {
    if (!cell.census || cell.failed()) {
        return nullptr;
    }
    const auto& [base, patch] = *cell.census;
    return {{"source", base.source},
            {"steps", base.steps},
            {"base", base.launches},
            {"patch", patch.launches},
            {"nanoseconds", base.times.empty() || patch.times.empty()
                                ? Json()
                                : Json{{"base", base.times}, {"patch", patch.times}}},
            {"matches_own_counts",
             {{"base", or_null(base.matches_own_counts)}, {"patch", or_null(patch.matches_own_counts)}}}};
}

void add_figures(Json& json, const Cell& cell) {
    const Judgement& judgement = *cell.judgement;
    const Both<double> figures = cell.figures();
    json["verdict"] = name_of(judgement.verdict);
    json["below_delta"] = judgement.below_delta;
    json["base"] = figures.base;
    json["patch"] = figures.patch;
    json.update(json_of(judgement.estimate()));
    json["series"] = {{"decided_by", name_of(judgement.decided_by)},
                      {"pairs_per_block", cell.blocks.front().slices.size()},
                      {"long_blocks_only", judgement.long_blocks_only},
                      {"work", cell.exposure().in_all},
                      {"longest_block_work", cell.exposure().in_one_start},
                      {"total", json_of(judgement.total)},
                      {"trimmed", judgement.trimmed ? json_of(*judgement.trimmed) : Json()},
                      {"base_stalls", judgement.base_stalls},
                      {"patch_stalls", judgement.patch_stalls}};
}

Json json_of(const Run& run, const CellWords& words, const Cell& cell) {
    Json json{{"id", cell.id},
              {"arm", run.arm(cell, Side::patch).text},
              {"base_arm", run.arm(cell, Side::base).text},
              {"model", or_null(cell.model)},
              {"test", cell.test.name()},
              {"gpu", or_null(gpu_of(cell))},
              {"devices", or_null(devices_of(cell))},
              {"tensor_split", or_null(find(cell.settings, setting::tensor_split))},
              {"settings", json_of(cell.settings)},
              {"status", name_of(cell.status())},
              {"failed_arm", or_null(cell.failed_arm())},
              {"wrong", words.failed_check_of(cell) != nullptr},
              {"verdict", nullptr},
              {"below_delta", false},
              {"unit", cell.test.unit()},
              {"base", nullptr},
              {"patch", nullptr},
              {"change_percent", nullptr},
              {"interval_percent", nullptr},
              {"blocks", cell.blocks.size()},
              {"launches", launches_of(cell)},
              {"why_no_launches", or_null(cell.why_no_census)},
              {"why_not_timed", or_null(cell.why_not_timed)},
              {"schedule", cell.schedule ? Json(name_of(cell.schedule->schedule)) : Json()},
              {"why_that_schedule", cell.schedule ? Json(cell.schedule->reason) : Json()},
              {"series", nullptr},
              {"costs", costs_json(cell)},
              {"loaded", {{"base", json_of(cell.loaded.base)}, {"patch", json_of(cell.loaded.patch)}}},
              {"failures", {{"base", json_of(cell.failures.base)}, {"patch", json_of(cell.failures.patch)}}}};
    add_conditions(json, cell);
    if (cell.timed()) {
        add_figures(json, cell);
        if (run.rules != Rules::any_gain && words.failed_check_of(cell) != nullptr) {
            json["verdict"] = words.verdict(cell).content;
        }
    }
    return json;
}

Json json_of(const Check& check) {
    Json json{{"name", name_of(check.kind)},
              {"cell", check.cell},
              {"status", name_of(check.status)},
              {"first_difference", or_null(check.first_difference)},
              {"summary", check.summary}};
    json.update(json_of(check.figures));
    return json;
}

Json json_of(const Arm& arm) {
    Json environment = Json::object();
    for (const auto& [name, value] : arm.environment) {
        environment[name] = or_null(value);
    }
    return {{"arm", arm.text},
            {"family", name_of(arm.family)},
            {"driver", name_of(arm.driver)},
            {"wrapper", arm.wrapper},
            {"command", arm.command},
            {"environment", environment},
            {"facts", arm.facts},
            {"files", arm.files},
            {"build_failure", json_of(arm.build_failure)}};
}

Json comparison_of(const Run& run, const Both<std::size_t>& pair) {
    const Arm& base = run.arms.at(pair.base);
    const Arm& patch = run.arms.at(pair.patch);
    Json found = Json::array();
    for (const Difference& each : differences(base, patch)) {
        found.push_back({{"what", each.what},
                         {"base", or_null(each.values.base)},
                         {"patch", or_null(each.values.patch)}});
    }
    return {{"base", pair.base},
            {"patch", pair.patch},
            {"control", are_identical(base, patch)},
            {"differences", found}};
}

template <class Items, class Convert>
Json list_of(const Items& items, Convert convert) {
    Json list = Json::array();
    for (const auto& item : items) {
        list.push_back(convert(item));
    }
    return list;
}

} // namespace

Json run_json(const Run& run) {
    const CellWords words(run);
    const auto expectation = [&](const ExpectationResult& result) {
        return Json{{"arm", run.arms.at(result.patch_arm).text},
                    {"expectation", result.text},
                    {"status", name_of(result.status)},
                    {"detail", result.detail}};
    };
    return {
        {"run", run.id},
        {"verdict", name_of(verdict_of(run))},
        {"warnings", run.warnings},
        {"title", or_null(run.title)},
        {"finished", run.finished},
        {"started", run.started},
        {"seconds", run.seconds},
        {"command", shell_line(run.command_line)},
        {"machine", run.machine},
        {"delta_percent", run.delta_percent},
        {"alpha", run.alpha},
        {"cells", list_of(run.cells, [&](const Cell& cell) { return json_of(run, words, cell); })},
        {"checks", list_of(run.checks, [](const Check& check) { return json_of(check); })},
        {"not_covered", not_covered(run)},
        {"expectations", list_of(run.expectations, expectation)},
        {"comparisons", list_of(pairs_of(run), [&](const auto& pair) { return comparison_of(run, pair); })},
        {"arms", list_of(run.arms, [](const Arm& arm) { return json_of(arm); })}};
}

} // namespace fuselab::bench
