#include "bench/report/pages/index.hpp"

#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fuselab::bench {
namespace {

struct Section {
    std::string title; // empty for the runs that have none
    std::vector<Showing> showings;
    std::size_t cells_left_out = 0;
};

/// Of prompts that differ only in size and came to one verdict, that nearest to 512 tokens speaks for the
/// rest.
std::vector<int> leading_cells(const Showing& showing) {
    const CellWords words(*showing.run);
    const auto distance = [](const Cell* cell) { return std::abs(std::log(cell->test.prompt / 512.0)); };
    std::map<std::pair<Cell::Setup, std::string>, const Cell*> nearest;
    std::vector<int> ids;
    for (const int id : showing.cells) {
        const Cell& cell = showing.run->cells.at(id - 1);
        if (cell.test.prompt == 0 || cell.test.generate > 0) {
            ids.push_back(id);
            continue;
        }
        const Cell*& leader = nearest[{cell.setup(), words.verdict(cell).content}];
        leader = leader == nullptr ? &cell : std::ranges::min(leader, &cell, {}, distance);
    }
    for (const auto& [alike, cell] : nearest) {
        ids.push_back(cell->id);
    }
    std::ranges::sort(ids);
    return ids;
}

/// It has neither a figure nor a fault to show.
bool has_only_passed(const Showing& showing) {
    return showing.standing_faults.empty() && verdict_of(*showing.run) == Verdict::passed;
}

std::vector<Section> sections_of(std::span<const Showing> showings) {
    std::vector<Section> sections;
    for (const Showing& whole : showings) {
        auto section = std::ranges::find(sections, whole.run->title, &Section::title);
        if (section == sections.end()) {
            section = sections.insert(section, {.title = whole.run->title});
        }
        Showing& showing = section->showings.emplace_back(whole);
        showing.cells = leading_cells(whole);
        section->cells_left_out += whole.cells.size() - showing.cells.size();
        if (!section->title.empty()) {
            showing.name.content = fmt::format("run {}", whole.run->id);
        }
    }
    std::ranges::stable_sort(sections, {}, [](const Section& section) {
        return std::pair(section.title.empty(), std::ranges::all_of(section.showings, has_only_passed));
    });
    return sections;
}

/// Empty unless that table says all that the lead table would.
Document ablation_in(const Showing& showing) {
    const Run& run = *showing.run;
    const bool is_plain = run.finished && showing.cells.size() == run.cells.size() &&
                          showing.standing_faults.empty() && run.expectations.empty();
    return is_plain ? ablation_section(run) : Document{};
}

} // namespace

Document overview_of(std::span<const Showing> showings) {
    std::vector<Showing> others;
    Document document;
    for (const Showing& showing : showings) {
        Document ablation = ablation_in(showing);
        if (ablation.empty()) {
            others.push_back(showing);
            continue;
        }
        const Run& run = *showing.run;
        const std::string model = CellWords(run).has_several_models() ? "" : model_text(run.cells.front());
        document.emplace_back(Table{.columns = {{"GPU"}, {"comparison"}, {"model"}},
                                    .rows = {{showing.gpu, showing.name, model}}});
        append(document, std::move(ablation));
    }
    if (!others.empty()) {
        document.emplace(document.begin(), lead_table(others));
    }
    return document;
}

Document index_of(std::span<const Showing> showings) {
    Document document{Heading{"Results", "", 1}, lead_legend(showings)};
    const std::vector<Section> sections = sections_of(showings);
    for (const Section& section : sections) {
        if (!section.title.empty() || sections.size() > 1) {
            document.emplace_back(Heading{section.title.empty() ? "Other runs" : section.title, "", 2});
        }
        append(document, overview_of(section.showings));
        if (section.cells_left_out > 0) {
            document.emplace_back(Paragraph{
                {{fmt::format(
                      "Prompts of other sizes, with the same verdicts, are on the GPU's page: {} more.",
                      section.cells_left_out),
                  Tone::faint}}});
        }
    }
    return document;
}

} // namespace fuselab::bench
