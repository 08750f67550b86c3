#include "bench/core/launch_changes.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

std::string launches_text(const Cell& cell) {
    if (!cell.census || cell.failed() || counted_unit(cell.census->base.source) != "launches") {
        return {};
    }
    const auto total = [](const Census& census) {
        return per_step(total_launches(census.launches), census.steps);
    };
    return total(cell.census->base) + " → " + total(cell.census->patch);
}

std::vector<Text> figures_of(const Cell& cell) {
    if (!cell.timed()) {
        return std::vector<Text>(5);
    }
    const Both<double> figures = cell.figures();
    const Estimate& estimate = cell.judgement->estimate();
    return {figure_text(figures.base, cell.test),
            figure_text(figures.patch, cell.test),
            {change_text(estimate.change_percent), Tone::strong},
            interval_text(estimate),
            std::to_string(cell.blocks.size())};
}

std::string series_text(const Cell& cell, Series series) {
    const Estimate& estimate = series == Series::total ? cell.judgement->total : *cell.judgement->trimmed;
    return fmt::format("{} {}{}", name_of(series), estimate_text(estimate),
                       cell.judgement->decided_by == series ? " decided" : "");
}

std::string both_series_text(const Cell& cell) {
    return fmt::format("{}; {}; stalls {} base, {} patch", series_text(cell, Series::trimmed),
                       series_text(cell, Series::total), cell.judgement->base_stalls,
                       cell.judgement->patch_stalls);
}

std::string exposure_text(const Cell& cell) {
    const bool has_prompt = cell.test.prompt > 0;
    const double each = has_prompt ? cell.test.tokens() : 1;
    const Exposure work = cell.exposure();
    return fmt::format("searched for stalls in {:.0f} {}, {:.0f} of them in one process", work.in_all / each,
                       has_prompt ? "prompts" : "tokens", work.in_one_start / each);
}

} // namespace

Document speed_section(const Run& run) {
    if (run.cells.empty()) {
        return {};
    }
    const Cell& first = run.cells.front();
    const std::string unit = first.test.benchmark.empty() ? " t/s" : "";
    const CellWords words(run);
    constexpr std::size_t longest_arm = 56;

    Table table{.columns = {{"model"},
                            {"patch"},
                            {"settings"},
                            {"test"},
                            {"base" + unit, Align::right},
                            {"patch" + unit, Align::right},
                            {"change", Align::right},
                            {fmt::format("{:g}% interval", 100 * (1 - run.alpha)), Align::right},
                            {"rounds", Align::right},
                            {"launches", Align::right},
                            {"verdict"}}};
    for (const Cell& cell : run.cells) {
        std::vector<Text> row{
            words.has_several_models() ? model_text(cell) : "",
            {words.has_several_pairs() ? shortened(words.pair_text(cell.arms), longest_arm) : "", Tone::code},
            settings_text(cell, words.swept()),
            cell.test.name()};
        std::ranges::move(figures_of(cell), std::back_inserter(row));
        row.insert(row.end(), {launches_text(cell), words.verdict(cell)});
        table.rows.push_back(std::move(row));
    }
    return {table};
}

Document method_section(const Run& run, Detail detail) {
    constexpr std::size_t most_cells_on_screen = 4;
    Table table{.columns = {{}, {}}};
    const CellWords words(run);
    std::vector<ScheduleChoice> schedules;
    for (const Cell& cell : run.cells) {
        if (cell.timed() && cell.schedule && std::ranges::count(schedules, *cell.schedule) == 0) {
            schedules.push_back(*cell.schedule);
            table.rows.push_back({{"schedule", Tone::faint}, {cell.schedule->text(), Tone::faint}});
        }
    }
    for (const Cell& cell : run.cells) {
        if (cell.timed() && (detail == Detail::full || run.cells.size() <= most_cells_on_screen ||
                             cell.judgement->long_blocks_only)) {
            const std::string label = words.label(cell);
            if (cell.judgement->trimmed) {
                table.rows.push_back({{label, Tone::faint}, {both_series_text(cell), Tone::faint}});
            }
            if (cell.test.benchmark.empty()) {
                table.rows.push_back({{label, Tone::faint}, {exposure_text(cell), Tone::faint}});
            }
        }
    }
    return {table};
}

} // namespace fuselab::bench
