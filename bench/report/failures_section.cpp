#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <map>

namespace fuselab::bench {
namespace {

/// One way in which one arm failed, in however many cells.
struct Incident {
    Side side = Side::base;
    const Cell* first = nullptr;
    int cells = 1;

    [[nodiscard]] const Failure& failure() const { return *first->failures[side]; }
};

std::vector<Incident> incidents_of(const Run& run) {
    std::vector<Incident> incidents;
    std::map<std::pair<std::size_t, std::string_view>, std::size_t> places; // by arm and message
    for (const Cell& cell : run.cells) {
        for (const Side side : both_sides) {
            if (!cell.failures[side] || (cell.lost() && side == Side::patch)) {
                continue;
            }
            const auto [place, is_new] =
                places.try_emplace({cell.arms[side], cell.failures[side]->message}, incidents.size());
            if (is_new) {
                incidents.push_back({side, &cell});
            } else {
                ++incidents[place->second].cells;
            }
        }
    }
    return incidents;
}

} // namespace

Document failures_section(const Run& run, Detail detail) {
    constexpr std::size_t most_logs_on_screen = 2;
    constexpr int lines_on_screen = 5;
    const CellWords words(run);
    Document document;
    std::size_t logs = 0;
    for (const Incident& incident : incidents_of(run)) {
        if (document.empty()) {
            document.emplace_back(Heading{"Failures"});
        }
        const std::string more = incident.cells > 1 ? fmt::format(" and {} more", incident.cells - 1) : "";
        document.emplace_back(
            Paragraph{{fmt::format("{}, {}{}: {}", incident.failure().lost ? "both" : name_of(incident.side),
                                   words.label(*incident.first), more, incident.failure().message)}});
        const std::string& tail = incident.failure().log_tail;
        if (detail == Detail::full) {
            document.emplace_back(Verbatim{tail});
        } else if (!tail.empty() && logs++ < most_logs_on_screen) {
            document.emplace_back(Verbatim{last_lines(tail, lines_on_screen)});
        }
    }
    return document;
}

} // namespace fuselab::bench
