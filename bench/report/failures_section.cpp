#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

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
    for (const Cell& cell : run.cells) {
        for (const Side side : both_sides) {
            if (!cell.failures[side] || (cell.lost() && side == Side::patch)) {
                continue;
            }
            const auto same = std::ranges::find_if(incidents, [&](const Incident& known) {
                return known.first->arms[known.side] == cell.arms[side] &&
                       known.failure().message == cell.failures[side]->message;
            });
            if (same == incidents.end()) {
                incidents.push_back({side, &cell});
            } else {
                ++same->cells;
            }
        }
    }
    return incidents;
}

} // namespace

Document failures_section(const Run& run, Detail detail) {
    constexpr std::size_t most_logs_on_screen = 2;
    constexpr int lines_on_screen = 5;
    Document document;
    std::size_t logs = 0;
    for (const Incident& incident : incidents_of(run)) {
        if (document.empty()) {
            document.emplace_back(Heading{"Failures"});
        }
        const std::string more = incident.cells > 1 ? fmt::format(" and {} more", incident.cells - 1) : "";
        document.emplace_back(
            Paragraph{{fmt::format("{}, {}{}: {}", incident.failure().lost ? "both" : name_of(incident.side),
                                   cell_label(run, *incident.first), more, incident.failure().message)}});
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
