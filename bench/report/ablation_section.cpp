#include "bench/core/arm_text.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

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

Text worth(const Run& run, const Cell& cell) {
    Text text = cell_verdict(run, cell);
    if (cell.timed()) {
        text.content = fmt::format("{} {}", change_with_margin(cell.judgement->estimate()),
                                   name_of(cell.judgement->verdict));
    }
    return text;
}

template <class T>
std::size_t index_in(std::vector<T>& known, const T& item) {
    const auto place = static_cast<std::size_t>(std::ranges::find(known, item) - known.begin());
    if (place == known.size()) {
        known.push_back(item);
    }
    return place;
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
    const bool has_several_models =
        std::ranges::count(run.cells, run.cells.front().model, &Cell::model) < std::ssize(run.cells);
    const std::vector<std::string> swept = swept_settings(run);
    Table table;
    std::vector<std::string> titles{"model", "settings", "fusion"};
    std::vector<std::vector<std::string>> keys;
    for (const Cell& cell : run.cells) {
        const Trial trial = *trial_of(run, cell);
        const std::size_t row = index_in(keys, {cell.model, settings_text(cell, swept), trial.fusion});
        const std::size_t column = index_in(titles, cell.test.name() + " " + trial.way);
        if (row == table.rows.size()) {
            table.rows.push_back(
                {has_several_models ? model_text(cell) : "", keys[row][1], {trial.fusion, Tone::code}});
        }
        table.rows[row].resize(titles.size());
        table.rows[row][column] = worth(run, cell);
    }
    for (const std::string& title : titles) {
        table.columns.push_back({title});
    }
    return {table, Paragraph{{{"Each figure is the speed with the fusion against the speed without it.",
                               Tone::faint}}}};
}

} // namespace fuselab::bench
