#include "bench/automation/github/finding.hpp"

#include "bench/report/pages/lead_table.hpp"
#include "bench/report/pages/run_details.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "engine/base/overloaded.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench::github {
namespace {

std::string changes_text(const Run& run, std::vector<int> ids) {
    constexpr std::size_t most_named = 2;
    const auto change_of = [&](int id) { return run.cells.at(id - 1).judgement->estimate().change_percent; };
    const std::size_t count = ids.size();
    if (count > most_named) {
        std::ranges::sort(ids, {}, [&](int id) { return std::pair(-std::abs(change_of(id)), id); });
        ids.resize(most_named);
    }
    std::vector<std::string> parts;
    parts.reserve(ids.size());
    for (const int id : ids) {
        parts.push_back(shortened(run.cells.at(id - 1).test.name(), 30) + " " + change_text(change_of(id)));
    }
    return fmt::format("{}{}", fmt::join(parts, ", "),
                       count > most_named ? fmt::format(" and {} more", count - most_named) : "");
}

/// A slowdown that raises no alert is not held against the head.
Verdict verdict_for(const Evidence& evidence) {
    const Verdict shown = verdict_of(evidence.shown());
    return alert_of(evidence).value_or(shown == Verdict::slower ? Verdict::inconclusive : shown);
}

std::string summary_of(const Evidence& evidence, Verdict verdict) {
    const Run& run = evidence.shown();
    switch (verdict) {
    case Verdict::wrong:
        return fmt::format("wrong: the {} check fails",
                           name_of(std::ranges::find_if(run.checks, shows_wrong)->kind));
    case Verdict::broken:
        return std::ranges::any_of(run.arms, [](const Arm& arm) { return arm.build_failure.has_value(); })
                   ? "broken: the patch does not build"
                   : "broken: the patch fails where the base works";
    case Verdict::not_fired:
        return "not fired: " + shortened(std::ranges::find(run.expectations, ExpectationStatus::fails,
                                                           &ExpectationResult::status)
                                             ->text,
                                         80);
    case Verdict::not_measured:
        return "not measured";
    case Verdict::passed:
        return "passed, not timed";
    case Verdict::slower:
        return "slower in two runs: " + changes_text(run, confirmed_slowdowns(evidence));
    default:
        break;
    }
    std::vector<int> timed;
    for (const Cell& cell : run.cells) {
        if (cell.timed()) {
            timed.push_back(cell.id);
        }
    }
    return fmt::format("{}: {}", name_of(verdict), changes_text(run, timed));
}

std::optional<std::string> confirmation_of(const Evidence& evidence) {
    if (!evidence.second) {
        return verdict_of(evidence.first) == Verdict::slower
                   ? std::optional(
                         "A cell is slower, but its interval reaches into delta, so no alert is raised.")
                   : std::nullopt;
    }
    if (is_doubtful(evidence.first) && confirmed_slowdowns(evidence).empty()) {
        return "A first run had failures too. A fresh run is shown here.";
    }
    return confirmed_slowdowns(evidence).empty()
               ? "A first run found a slowdown. A fresh run, shown here, did not confirm it."
               : "A first run found a slowdown. A fresh run, shown here, confirmed it.";
}

void abridge(Document& document, std::size_t most_rows) {
    constexpr std::size_t longest_text = 400;
    constexpr std::size_t longest_log = 3000;
    const auto cut_table = [&](Table& table) {
        if (const std::size_t count = table.rows.size(); count > most_rows) {
            table.rows.resize(most_rows);
            table.rows.push_back(
                {fmt::format("and {} more rows, which do not fit in a comment", count - most_rows)});
        }
        for (std::vector<Text>& row : table.rows) {
            for (Text& text : row) {
                text.content = shortened(text.content, longest_text);
            }
        }
    };
    for (auto& part : document) {
        std::visit(Overloaded{cut_table, [&](Folded& folded) { abridge(folded.content, most_rows); },
                              [&](Verbatim& log) { log.text = shortened(log.text, longest_log); },
                              [](auto&) {}},
                   part);
    }
}

std::string details_of(const Evidence& evidence, std::span<const std::string> remarks) {
    constexpr std::size_t share_bytes = comment_limit_bytes / 3; // so that three machines fit
    const Run& run = evidence.shown();
    Paragraph opening{{fmt::format("Run {}, {}, with {:g}% intervals and a delta of {:g}%.", run.id,
                                   run.started, 100 * (1 - run.alpha), run.delta_percent),
                       confirmation_of(evidence).value_or("")}};
    opening.lines.insert(opening.lines.end(), remarks.begin(), remarks.end());
    std::erase_if(opening.lines, [](const Text& line) { return line.content.empty(); });
    Document whole{opening};
    append(whole, evidence_of(run));
    whole.emplace_back(rounds_of(run));
    append(whole, provenance_of(run));

    std::string text = to_markdown(whole);
    for (std::size_t most_rows = 64; text.size() > share_bytes && most_rows >= 4; most_rows /= 2) {
        Document shorter = whole;
        abridge(shorter, most_rows);
        text = to_markdown(shorter);
    }
    return text;
}

} // namespace

Section section_for(const Evidence& evidence, std::span<const std::string> gpus,
                    std::span<const std::string> remarks, const std::string& machine,
                    const std::string& head) {
    const Run& run = evidence.shown();
    std::vector<Showing> showings;
    std::vector<std::string> names;
    for (const Cell& cell : run.cells) {
        const std::string gpu = shortened(gpus[cell.id - 1], 60);
        if (std::ranges::count(names, gpu) == 0) {
            names.push_back(gpu);
            showings.push_back({gpu, &run});
        }
        showings[std::ranges::find(names, gpu) - names.begin()].cells.push_back(cell.id);
    }
    const Verdict verdict = verdict_for(evidence);
    return {.machine = machine,
            .gpu = fmt::to_string(fmt::join(names, ", ")),
            .head = head,
            .measured = run.started,
            .verdict = verdict,
            .alerts = alert_of(evidence).has_value(),
            .summary = summary_of(evidence, verdict),
            .rows = tidied(lead_table(showings)),
            .details = details_of(evidence, remarks)};
}

CommitStatus status_for(const Section& section) {
    const State state = section.alerts                             ? State::failure
                        : section.verdict == Verdict::not_measured ? State::error
                                                                   : State::success;
    return {state, section.summary};
}

} // namespace fuselab::bench::github
