#include "bench/report/pages/run_plots.hpp"

#include "bench/core/launch_changes.hpp"
#include "bench/report/pages/plots.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

constexpr std::size_t most_panels = 6;

Both<double> in_steps(const Both<Census>& census, std::int64_t base, std::int64_t patch) {
    return {static_cast<double>(base) / static_cast<double>(census.base.steps),
            static_cast<double>(patch) / static_cast<double>(census.patch.steps)};
}

Both<double> totals_of(const Both<Census>& census) {
    return in_steps(census, total_launches(census.base.launches), total_launches(census.patch.launches));
}

/// Each pair's first cell whose counts changed: of those that decode, if there are any.
std::vector<const Cell*> cells_to_plot(const Run& run) {
    std::vector<const Cell*> cells;
    for (const bool must_decode : {true, false}) {
        for (const Cell& cell : run.cells) {
            const bool has_changed =
                cell.census && !cell.failed() && cell.census->base.launches != cell.census->patch.launches;
            if (has_changed && (!must_decode || cell.test.prompt == 0) &&
                std::ranges::count(cells, cell.arms, &Cell::arms) == 0) {
                cells.push_back(&cell);
            }
        }
        if (!cells.empty()) {
            break;
        }
    }
    return cells;
}

std::string counted_things(const Cell& cell) {
    const std::string& source = cell.census->base.source;
    const std::string things = source == "log"          ? "Log lines"
                               : source == "vulkan_ops" ? "Graph operations"
                                                        : "Launches";
    return things + " per " +
           (!cell.test.benchmark.empty() ? "run"
            : cell.test.prompt > 0       ? "prompt"
                                         : "token");
}

} // namespace

std::optional<std::string> plot_intervals(const Run& run) {
    const CellWords words(run);
    std::vector<PlottedChange> changes;
    for (const Cell& cell : run.cells) {
        if (cell.timed()) {
            changes.push_back({words.label(cell), cell.judgement->estimate(), cell.judgement->verdict});
        }
    }
    return changes.empty() ? std::nullopt : std::optional(interval_plot(changes, run.delta_percent));
}

std::optional<std::string> plot_launches(const Run& run) {
    constexpr std::size_t most_kernels = 12;
    const std::vector<const Cell*> cells = cells_to_plot(run);
    if (cells.empty()) {
        return std::nullopt;
    }
    const CellWords words(run);
    const Cell& first = *cells.front();
    std::vector<PlottedLaunches> rows;
    if (cells.size() > 1) {
        for (const Cell* cell : cells) {
            rows.push_back({words.pair_text(cell->arms), totals_of(*cell->census)});
        }
        return launch_plot(counted_things(first), rows);
    }
    rows.push_back({"all kernels", totals_of(*first.census)});
    for (const KernelChange& change :
         changed_kernels(first.census->base.launches, first.census->patch.launches)) {
        if (rows.size() <= most_kernels) {
            rows.push_back({change.kernel, in_steps(*first.census, change.base, change.patch)});
        }
    }
    return launch_plot(counted_things(first) + ": " + words.label(first), rows);
}

std::optional<std::string> plot_prompts(const Run& run) {
    constexpr std::size_t fewest_sizes = 3;
    const CellWords words(run);
    std::map<Cell::Setup, std::size_t> places;
    std::vector<PlottedSweep> sweeps;
    for (const Cell& cell : run.cells) {
        if (!cell.timed() || cell.test.prompt == 0 || cell.test.generate > 0 ||
            words.failed_check_of(cell) != nullptr) {
            continue;
        }
        const auto [place, is_new] = places.try_emplace(cell.setup(), sweeps.size());
        if (is_new) {
            std::vector<std::string> parts{words.has_several_pairs() ? words.pair_text(cell.arms) : "",
                                           model_text(cell), settings_text(cell, words.swept())};
            std::erase(parts, "");
            sweeps.push_back({.title = fmt::to_string(fmt::join(parts, " "))});
        }
        sweeps[place->second].by_prompt[cell.test.prompt] = {
            std::to_string(cell.test.prompt), cell.judgement->estimate(), cell.judgement->verdict};
    }
    std::erase_if(sweeps, [](const PlottedSweep& sweep) { return sweep.by_prompt.size() < fewest_sizes; });
    sweeps.resize(std::min(sweeps.size(), most_panels));
    return sweeps.empty() ? std::nullopt : std::optional(prompt_plot(sweeps));
}

std::optional<std::string> plot_history(std::span<const Trend> trends) {
    constexpr std::size_t most_points = 60;
    std::vector<PlottedTrend> panels;
    for (const Trend& trend : trends) {
        PlottedTrend panel{.delta_percent = trend.back().delta_percent};
        for (const Result& result : std::span(trend).last(std::min(trend.size(), most_points))) {
            if (result.speed && result.run_verdict != Verdict::wrong) {
                const std::string& commit = result.commits.patch;
                panel.changes.push_back({commit.empty() ? minute_of(result.started) : short_commit(commit),
                                         result.speed->estimate, result.speed->verdict});
            }
        }
        if (panel.changes.size() > 1 && panels.size() < most_panels) {
            panel.title = trend_title(trend, trends);
            panels.push_back(std::move(panel));
        }
    }
    return panels.empty() ? std::nullopt : std::optional(history_plot(panels));
}

} // namespace fuselab::bench
