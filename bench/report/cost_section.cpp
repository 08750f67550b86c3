#include "bench/report/cost_section.hpp"

#include "bench/report/json_values.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

namespace fuselab::bench {
namespace {

std::string_view cost_words(CostKind kind) {
    constexpr std::array<std::string_view, all_cost_kinds.size()> words{
        "host memory", "device memory", "host memory growth", "device memory growth",
        "load",        "first request", "energy for a token"};
    return words.at(static_cast<std::size_t>(kind));
}

std::string decimal_bytes_text(double bytes) {
    constexpr std::array units{"B", "kB", "MB", "GB", "TB"};
    std::size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) {
        bytes /= 1000;
    }
    return fmt::format("{:.3g} {}", bytes, units.at(unit));
}

std::string cost_text(CostKind kind, double value) {
    switch (kind) {
    case CostKind::host_memory:
    case CostKind::device_memory:
        return decimal_bytes_text(value);
    case CostKind::host_growth:
    case CostKind::device_growth:
        return value > 0 ? decimal_bytes_text(value) + " a request" : "none";
    case CostKind::load:
    case CostKind::first_request:
        return fmt::format("{:.{}f} s", value, value < 1 ? 3 : 1);
    case CostKind::energy:
        break;
    }
    return fmt::format("{:.3g} J", value);
}

std::vector<CostChange> material_changes_in(const Cell& cell) {
    if (cell.failed()) {
        return {};
    }
    return material_changes(cell.costs, cell.timed() ? cell.judgement->estimate().change_percent : 0);
}

struct CellCost {
    const Cell* cell = nullptr;
    CostChange change;
};

/// A rise comes before any fall, and then the larger ratio.
bool is_bigger_news(const CostChange& one, const CostChange& another) {
    const auto rank = [](const CostChange& change) {
        const auto [less, more] = std::minmax(change.values.base, change.values.patch);
        return std::pair(change.values.patch > change.values.base, 1 - less / more);
    };
    return rank(one) > rank(another);
}

/// For each patch, the biggest material change of each kind.
std::vector<CellCost> biggest_changes(const Run& run) {
    std::map<std::pair<CostKind, std::size_t>, CellCost> biggest;
    for (const Cell& cell : run.cells) {
        for (const CostChange& change : material_changes_in(cell)) {
            CellCost& known = biggest[{change.kind, cell.arms.patch}];
            if (known.cell == nullptr || is_bigger_news(change, known.change)) {
                known = {&cell, change};
            }
        }
    }
    std::vector<CellCost> changes;
    changes.reserve(biggest.size());
    for (const auto& [key, change] : biggest) {
        changes.push_back(change);
    }
    return changes;
}

std::vector<Text> cost_row(const CellWords& words, const Cell& cell, CostKind kind, bool is_material) {
    std::vector<Text> row{std::string(cost_words(kind)), words.label(cell)};
    for (const Side side : both_sides) {
        const auto found = cell.costs[side].find(kind);
        row.emplace_back(found == cell.costs[side].end() ? "unknown" : cost_text(kind, found->second));
    }
    if (is_material) {
        const bool rose = cell.costs.patch.at(kind) > cell.costs.base.at(kind);
        row.emplace_back(rose ? "more" : "less", rose ? Tone::caution : Tone::good);
    }
    return row;
}

} // namespace

Document cost_section(const Run& run, Detail detail) {
    const CellWords words(run);
    Table table{{{"cost"}, {"cell"}, {"base", Align::right}, {"patch", Align::right}, {"change"}}};
    if (detail == Detail::screen) {
        for (const auto& [cell, change] : biggest_changes(run)) {
            table.rows.push_back(cost_row(words, *cell, change.kind, true));
        }
    } else {
        for (const CostKind kind : all_cost_kinds) {
            for (const Cell& cell : run.cells) {
                if (!cell.failed() && (cell.costs.base.contains(kind) || cell.costs.patch.contains(kind))) {
                    const bool is_material =
                        std::ranges::count(material_changes_in(cell), kind, &CostChange::kind) > 0;
                    table.rows.push_back(cost_row(words, cell, kind, is_material));
                }
            }
        }
    }
    return table.rows.empty() ? Document{} : Document{table};
}

std::string cost_news(const Run& run) {
    std::map<CostKind, CostChange> biggest;
    for (const auto& [cell, change] : biggest_changes(run)) {
        if (const auto [known, is_new] = biggest.try_emplace(change.kind, change);
            !is_new && is_bigger_news(change, known->second)) {
            known->second = change;
        }
    }
    std::vector<std::string> parts;
    parts.reserve(biggest.size());
    for (const auto& [kind, change] : biggest) {
        parts.push_back(fmt::format("{} {} → {}", cost_words(kind), cost_text(kind, change.values.base),
                                    cost_text(kind, change.values.patch)));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

Json costs_json(const Cell& cell) {
    const std::vector<CostChange> changes = material_changes_in(cell);
    Json json = Json::object();
    for (const CostKind kind : all_cost_kinds) {
        Json& entry = json[std::string(name_of(kind))];
        for (const Side side : both_sides) {
            const auto found = cell.costs[side].find(kind);
            entry[std::string(name_of(side))] =
                found == cell.costs[side].end() ? Json() : Json(found->second);
        }
        entry["material"] = std::ranges::count(changes, kind, &CostChange::kind) > 0;
    }
    return json;
}

} // namespace fuselab::bench
