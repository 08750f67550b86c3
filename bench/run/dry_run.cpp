#include "bench/run/dry_run.hpp"

#include "bench/arms/arm_request.hpp"
#include "bench/arms/engine_names.hpp"
#include "bench/config/values.hpp"
#include "bench/core/device.hpp"
#include "bench/measure/devices/vendor.hpp"
#include "bench/measure/schedule/forecast.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "bench/store/lookups.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

/// With arms that are only their texts.
Run planned_run(const RunRequest& request) {
    const ArmRequest& arms = request.arms;
    Run run;
    for (const std::string& base :
         arms.bases.empty() ? std::vector<std::string>{"its merge-base"} : arms.bases) {
        run.arms.push_back({base});
    }
    const bool shares_base = run.arms.size() == 1;
    std::vector<Both<std::size_t>> pairs;
    for (const std::string& patch : arms.patches) {
        pairs.push_back({shares_base ? 0 : pairs.size(), run.arms.size()});
        run.arms.push_back({patch});
    }
    const ArmKind kind = parse_arm(arms.patches.front()).kind;
    const bool is_command = kind == ArmKind::cmd || arms.build.driver == Driver::command;
    const bool is_gbench = kind == ArmKind::gbench || arms.build.driver == Driver::gbench;
    run.cells = is_command || is_gbench
                    ? cells_of(std::vector<std::string>{is_command ? "command" : "each benchmark"}, pairs)
                    : cells_of(request.matrix, pairs);
    return run;
}

Forecast forecast_of(const Run& run, const RunRequest& request, const std::filesystem::path& database) {
    const std::vector<std::optional<double>> earlier = earlier_figures(database, run);
    const auto measured_pass_seconds = [&](const Cell& cell) {
        const std::optional<double> figure = earlier.at(cell.id - 1);
        return figure && cell.test.benchmark.empty() ? cell.test.tokens() * cell.sequences() / *figure
                                                     : figure;
    };
    const bool has_gpu =
        !request.fleet.destinations.empty() ||
        std::ranges::any_of(find_vendors(), [](const Vendor& vendor) { return !vendor.devices.empty(); });
    const auto on_gpu = [&](const Cell& cell) {
        return devices_of(cell).empty() ? has_gpu : !names_cpu(devices_of(cell));
    };
    return forecast(run, request.timing,
                    {.model_bytes = [](const Cell& cell) { return model_bytes(cell.model); },
                     .on_gpu = on_gpu,
                     .measured_pass_seconds = measured_pass_seconds});
}

std::vector<std::string> missing_paths(const RunRequest& request) {
    std::vector<std::string> paths = request.matrix.all_models();
    std::erase_if(paths, [](const std::string& model) { return !lower_case(model).ends_with(".gguf"); });
    for (const std::vector<std::string>& arms : {request.arms.bases, request.arms.patches}) {
        for (const std::string& text : arms) {
            const ArmText arm = parse_arm(text);
            if (arm.definition().names_path && std::ranges::count(paths, arm.detail) == 0) {
                paths.push_back(arm.detail);
            }
        }
    }
    std::error_code absent;
    std::erase_if(
        paths, [&](const std::string& path) { return std::filesystem::exists(expand_home(path), absent); });
    return paths;
}

Paragraph notes(const RunRequest& request, const Forecast& cost) {
    Paragraph notes;
    for (const std::string& path : missing_paths(request)) {
        notes.lines.emplace_back(fmt::format("There is no '{}' on this machine.", path), Tone::caution);
    }
    if (!request.timing.skipped) {
        notes.lines.emplace_back(fmt::format("A cell takes {} to {} rounds{}. The chance of any false "
                                             "verdict is {:g}% for all cells together.",
                                             cost.fewest_blocks, cost.most_blocks,
                                             request.timing.precision_percent && !request.timing.max_blocks
                                                 ? ", and more for --precision"
                                                 : "",
                                             100 * request.timing.alpha));
    }
    if (!std::ranges::all_of(cost.cells, &CellForecast::is_measured)) {
        notes.lines.emplace_back("~ is a guess from the model's size; one run of a cell replaces it.",
                                 Tone::faint);
    }
    notes.lines.emplace_back("The estimate leaves out builds, and takes the cells one after the other.",
                             Tone::faint);
    return notes;
}

} // namespace

Answer dry_run(const RunRequest& request, const std::filesystem::path& database) {
    const Run run = planned_run(request);
    const Forecast cost = forecast_of(run, request, database);
    const CellWords words(run);
    Table table{
        {{"cell", Align::right}, {"patch"}, {"model"}, {"test"}, {"settings"}, {"a round", Align::right}}};
    nlohmann::ordered_json cells = run_json(run).at("cells");
    for (std::size_t index = 0; index < run.cells.size(); ++index) {
        const Cell& cell = run.cells[index];
        const CellForecast& its = cost.cells[index];
        table.rows.push_back({std::to_string(cell.id), words.pair_text(cell.arms), model_text(cell),
                              cell.test.name(), settings_text(cell, words.swept()),
                              (its.is_measured ? "" : "~") + elapsed_text(its.block_seconds)});
        nlohmann::ordered_json planned;
        for (const char* key :
             {"id", "arm", "base_arm", "model", "control", "test", "devices", "tensor_split", "settings"}) {
            planned[key] = cells[index].at(key);
        }
        planned.update({{"block_seconds", its.block_seconds}, {"measured", its.is_measured}});
        cells[index] = planned;
    }
    const std::string shortest = elapsed_text(cost.shortest_seconds);
    const std::string longest = elapsed_text(cost.longest_seconds);
    const Heading heading{
        {fmt::format("{} cell{}", run.cells.size(), run.cells.size() == 1 ? "" : "s"), Tone::strong},
        "about " + shortest + (longest == shortest ? "" : " to " + longest)};
    return {{heading, table, notes(request, cost)},
            {{"cells", cells},
             {"blocks", {cost.fewest_blocks, cost.most_blocks}},
             {"estimated_seconds", cost.shortest_seconds},
             {"longest_seconds", cost.longest_seconds}}};
}

} // namespace fuselab::bench
