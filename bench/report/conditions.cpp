#include "bench/report/conditions.hpp"

#include "bench/core/conditions_summary.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

std::vector<std::string_view> throttle_names(const DeviceSummary& card) {
    std::vector<std::string_view> names;
    std::ranges::transform(card.throttles, std::back_inserter(names), name_of<Throttle>);
    return names;
}

std::string clock_text(const DeviceSummary& card) {
    const std::string highest = quantity_text(card.highest_clock_mhz, "MHz");
    return card.lowest_clock_mhz == card.highest_clock_mhz
               ? highest
               : fmt::format("{:.0f}-{}", *card.lowest_clock_mhz, highest);
}

std::string energy_text(const Cell& cell) {
    const std::optional<double> joules = joules_per_token(cell);
    return joules ? fmt::format("{:.3g} J", *joules) : "";
}

std::string throttle_text(const DeviceSummary& card, const Cell& cell) {
    if (card.throttles.empty()) {
        return card.throttled_blocks ? "no" : "";
    }
    return fmt::format("{}, {} of {} rounds", fmt::join(throttle_names(card), " and "),
                       *card.throttled_blocks, cell.blocks.size());
}

std::vector<DeviceSummary> cards_of(const Run& run) {
    Cell all;
    for (const Cell& cell : run.cells) {
        for (const Block& block : cell.blocks) {
            all.blocks.push_back({.conditions = block.conditions});
        }
    }
    return summarize_conditions(all);
}

std::vector<Text> card_row(const DeviceSummary& card, Detail detail) {
    constexpr std::size_t telling_length = 12; // "GPU-" and the first group
    std::vector<Text> row{
        fmt::format("{} ({})", card.gpu,
                    detail == Detail::full ? card.uuid : card.uuid.substr(0, telling_length)),
        detail == Detail::full ? card.driver : "",
        clock_text(card),
        quantity_text(card.highest_temperature_celsius, "°C"),
        quantity_text(card.mean_power_watts, "W"),
        fmt::to_string(fmt::join(card.foreign_processes, ", "))};
    std::ranges::for_each(row, [](Text& text) { text.tone = Tone::faint; });
    return row;
}

Table cell_table(const Run& run) {
    const CellWords words(run);
    Table table{{{"cell"},
                 {"host"},
                 {"card"},
                 {"clock", Align::right},
                 {"hottest", Align::right},
                 {"power", Align::right},
                 {"a token", Align::right},
                 {"throttled"}}};
    for (const Cell& cell : run.cells) {
        const std::vector<DeviceSummary> cards = summarize_conditions(cell);
        if (cards.empty() && !cell.host.empty()) {
            table.rows.push_back({words.label(cell), cell.host});
        }
        for (const DeviceSummary& card : cards) {
            const bool is_first = &card == cards.data();
            table.rows.push_back({is_first ? words.label(cell) : "", cell.host, shortened(card.uuid, 16),
                                  clock_text(card), quantity_text(card.highest_temperature_celsius, "°C"),
                                  quantity_text(card.mean_power_watts, "W"),
                                  is_first ? energy_text(cell) : "", throttle_text(card, cell)});
        }
    }
    return table;
}

} // namespace

std::string quantity_text(const std::optional<double>& value, std::string_view unit) {
    return value ? fmt::format("{:.0f} {}", *value, unit) : "";
}

Document conditions_section(const Run& run, Detail detail) {
    Table cards{{{"card"},
                 {"driver"},
                 {"clock", Align::right},
                 {"hottest", Align::right},
                 {"mean power", Align::right},
                 {"shared with"}}};
    for (const DeviceSummary& card : cards_of(run)) {
        cards.rows.push_back(card_row(card, detail));
    }
    Paragraph lines;
    std::set<std::string> hosts;
    std::ranges::transform(run.cells, std::inserter(hosts, hosts.end()), &Cell::host);
    hosts.erase("");
    if (!hosts.empty()) {
        lines.lines.emplace_back(fmt::format("ran on {}", fmt::join(hosts, ", ")), Tone::faint);
    }
    if (cards.rows.empty() && hosts.empty()) {
        return {};
    }
    return detail == Detail::full ? Document{cards, lines, cell_table(run)} : Document{cards, lines};
}

void add_conditions(nlohmann::ordered_json& json, const Cell& cell) {
    json["host"] = or_null(cell.host);
    json["control"] = cell.is_control;
    json["joules_per_token"] = or_null(cell.failed() ? std::nullopt : joules_per_token(cell));
    json["conditions"] = nlohmann::ordered_json::array();
    for (const DeviceSummary& card : summarize_conditions(cell)) {
        json["conditions"].push_back(
            {{"uuid", card.uuid},
             {"gpu", card.gpu},
             {"driver", card.driver},
             {"lowest_clock_mhz", or_null(card.lowest_clock_mhz)},
             {"highest_clock_mhz", or_null(card.highest_clock_mhz)},
             {"highest_temperature_celsius", or_null(card.highest_temperature_celsius)},
             {"mean_power_watts", or_null(card.mean_power_watts)},
             {"throttled_blocks", or_null(card.throttled_blocks)},
             {"throttles", throttle_names(card)},
             {"foreign_processes", card.foreign_processes}});
    }
}

} // namespace fuselab::bench
