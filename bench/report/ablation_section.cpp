#include "bench/core/arm_text.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fuselab::bench {
namespace {

struct Trial {
    std::string fusion;
    std::string way;
};

/// The patch always has the fusion and the base lacks it, so a positive change is the fusion's worth either
/// way.
std::optional<Trial> trial_of(const Run& run, const Cell& cell) {
    constexpr std::string_view without = "all,-";
    const std::string base = detail_of(run.arm(cell, Side::base).text, ArmKind::engine).value_or("");
    const std::string patch = detail_of(run.arm(cell, Side::patch).text, ArmKind::engine).value_or("");
    if (base == "none" && !patch.empty()) {
        return Trial{patch, "added to none"};
    }
    if (patch == "all" && base.starts_with(without)) {
        return Trial{base.substr(without.size()), "removed from all"};
    }
    return std::nullopt;
}

/// A wide interval is lopsided, so half its width would misplace both ends.
std::string change_with_margin(const Estimate& estimate) {
    constexpr double widest_even_percent = 10;
    if (!estimate.interval) {
        return change_text(estimate.change_percent);
    }
    const double half_width = estimate.interval->half_width_percent();
    return half_width <= widest_even_percent
               ? fmt::format("{} ±{:.2f}", change_text(estimate.change_percent), half_width)
               : estimate_text(estimate);
}

Text worth(const CellWords& words, const Cell& cell) {
    Text text = words.verdict(cell);
    if (cell.timed() && words.failed_check_of(cell) == nullptr) {
        text.content = fmt::format("{} {}", change_with_margin(cell.judgement->estimate()),
                                   name_of(cell.judgement->verdict));
    }
    return text;
}

} // namespace

Document ablation_section(const Run& run) {
    const auto is_trial = [&](const Cell& cell) { return trial_of(run, cell).has_value(); };
    const auto has_other_base = [&](const Cell& cell) {
        return cell.arms.base != run.cells.front().arms.base;
    };
    if (!std::ranges::all_of(run.cells, is_trial) || std::ranges::none_of(run.cells, has_other_base)) {
        return {};
    }
    const CellWords words(run);
    Table table;
    std::vector<std::string> titles{"model", "settings", "fusion"};
    std::map<std::vector<std::string>, std::size_t> rows;
    for (const Cell& cell : run.cells) {
        const Trial trial = *trial_of(run, cell);
        const std::string settings = settings_text(cell, words.swept());
        const std::size_t row =
            rows.try_emplace({cell.model, settings, trial.fusion}, rows.size()).first->second;
        const std::string title = cell.test.name() + " " + trial.way;
        const auto column = static_cast<std::size_t>(std::ranges::find(titles, title) - titles.begin());
        if (column == titles.size()) {
            titles.push_back(title);
        }
        if (row == table.rows.size()) {
            table.rows.push_back(
                {words.has_several_models() ? model_text(cell) : "", settings, {trial.fusion, Tone::code}});
        }
        table.rows[row].resize(titles.size());
        table.rows[row][column] = worth(words, cell);
    }
    for (const std::string& title : titles) {
        table.columns.push_back({title});
    }
    return {table, Paragraph{{{"Each figure is the speed with the fusion against the speed without it.",
                               Tone::faint}}}};
}

} // namespace fuselab::bench
