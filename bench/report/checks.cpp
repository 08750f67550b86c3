#include "bench/report/checks.hpp"

#include "bench/report/wording.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <set>
#include <tuple>

namespace fuselab::bench {
namespace {

Text status_text(CheckStatus status) {
    const std::string words = in_words(name_of(status));
    if (status == CheckStatus::passed) {
        return {words, Tone::good};
    }
    return {words, status == CheckStatus::failed ? Tone::bad : Tone::caution};
}

const Cell& cell_of(const Run& run, const Check& check) {
    return run.cells.at(check.cell - 1);
}

/// Cells that differ in their test alone share their checks.
using CheckedWork = std::tuple<std::size_t, std::size_t, const std::string&, const Settings&>;

CheckedWork checked_work_of(const Cell& cell) {
    return {cell.arms.base, cell.arms.patch, cell.model, cell.settings};
}

bool is_served(const Cell& cell) {
    return has(cell.settings, setting::server_slots);
}

/// The name of the kind when no such check told anything, or with the cells that it left out.
void add_if_unchecked(std::vector<std::string>& gaps, const Run& run, CheckKind kind) {
    const std::string name(name_of(kind));
    std::vector<int> unchecked;
    int checked = 0;
    std::set<CheckedWork> covered;
    for (const Check& check : run.checks) {
        if (check.kind == kind && is_telling(check)) {
            covered.insert(checked_work_of(cell_of(run, check)));
        }
    }
    for (const Cell& cell : run.cells) {
        const bool is_checked = covered.contains(checked_work_of(cell));
        checked += is_checked ? 1 : 0;
        if (!is_checked && !is_served(cell)) {
            unchecked.push_back(cell.id);
        }
    }
    if (checked == 0) {
        gaps.push_back(name);
    } else if (!unchecked.empty()) {
        gaps.push_back(fmt::format("{} of cell{} {}", name, unchecked.size() == 1 ? "" : "s",
                                   fmt::join(unchecked, " ")));
    }
}

struct Reach {
    std::int64_t positions = 0;
    std::int64_t generated = 0;
    std::int64_t slots = 0;
    bool speculation = false;
    std::optional<std::string> ops_filter; // empty text: all operators
};

Reach reach_of(const Run& run) {
    Reach reach;
    for (const Check& check : run.checks) {
        if (!is_telling(check)) {
            continue;
        }
        const auto figure = [&](const char* key) {
            return find<std::int64_t>(check.figures, key).value_or(0);
        };
        reach.positions = std::max(reach.positions, figure("positions"));
        reach.generated = std::max(reach.generated, figure("tokens"));
        reach.slots = std::max(reach.slots, figure("slots"));
        reach.speculation = reach.speculation || figure("patch_drafted") > 0;
        if (check.kind == CheckKind::ops) {
            reach.ops_filter = find<std::string>(check.figures, "filter").value_or("");
        }
    }
    return reach;
}

Table table_of(const Run& run, Detail detail) {
    constexpr std::size_t most_rows_on_a_screen = 8;
    const bool crowded = detail == Detail::screen && run.checks.size() > most_rows_on_a_screen;
    const bool several_cells = std::ranges::any_of(run.checks, [&](const Check& check) {
        return checked_work_of(cell_of(run, check)) != checked_work_of(cell_of(run, run.checks.front()));
    });
    Table table{{{}, {}, {}, {}}};
    std::map<std::pair<CheckStatus, std::string>, std::vector<const Check*>> shared;
    for (const Check& check : run.checks) {
        if (crowded && (check.status == CheckStatus::passed || check.status == CheckStatus::not_run)) {
            shared[{check.status, std::string(name_of(check.kind))}].push_back(&check);
        } else {
            table.rows.push_back({std::string(name_of(check.kind)),
                                  several_cells ? fmt::format("cell {}", check.cell) : "",
                                  status_text(check.status), check.summary});
        }
    }
    for (const auto& [kind, checks] : shared) {
        const Check& worst = worst_of(checks);
        const std::string place = fmt::format("cell {}", worst.cell);
        const bool alike = std::ranges::count(checks, worst.summary, &Check::summary) == std::ssize(checks);
        table.rows.push_back(
            {kind.second, checks.size() == 1 ? place : fmt::format("{} cells", checks.size()),
             status_text(kind.first), alike ? worst.summary : fmt::format("{}: {}", place, worst.summary)});
    }
    return table;
}

/// Every case that failed, with its error; and in full, the score of each operator.
void add_operator_lists(Document& section, const Check& check, Detail detail) {
    for (const std::string finding : {"newly_failing", "newly_unsupported", "flaky", "failing_on_base_too"}) {
        const std::optional<std::string> cases = find<std::string>(check.figures, finding + "_cases");
        if (cases && (detail == Detail::full || finding.starts_with("newly"))) {
            section.emplace_back(Folded{"Cases " + in_words(finding), {Verbatim{*cases}}});
        }
    }
    if (const auto scores = find<std::string>(check.figures, "operators"); scores && detail == Detail::full) {
        section.emplace_back(Folded{"Cases passed, by operator", {Verbatim{*scores}}});
    }
}

/// The kernels that a patch brought, where a check did not enter them or could not tell.
void add_kernels_left_out(std::vector<std::string>& gaps, const Run& run, CheckKind kind,
                          std::string_view where) {
    std::set<std::string_view> kernels;
    bool is_unknown = false;
    for (const Check& check : run.checks) {
        if (check.kind != kind) {
            continue;
        }
        is_unknown = is_unknown || find(check.figures, figure::launches_counted) == false;
        if (const auto found = check.figures.find(figure::kernels_left_out.key);
            found != check.figures.end()) {
            std::ranges::copy(items_of(std::get<std::string>(found->second), '\n'),
                              std::inserter(kernels, kernels.end()));
        }
    }
    if (!kernels.empty()) {
        gaps.push_back(fmt::format(
            "{}{} {}", *kernels.begin(),
            kernels.size() > 1 ? fmt::format(" and {} more kernels", kernels.size() - 1) : "", where));
    } else if (is_unknown) {
        gaps.push_back(fmt::format("whether the patch's kernels ran {}", where));
    }
}

/// Only where logits were checked: otherwise that gap says it all.
bool has_unsampled_rounds(const Run& run) {
    std::set<CheckedWork> with_logits;
    std::set<int> sampled;
    for (const Check& check : run.checks) {
        if (check.status != CheckStatus::not_run && check.kind == CheckKind::logits) {
            with_logits.insert(checked_work_of(cell_of(run, check)));
        } else if (check.status != CheckStatus::not_run && check.kind == CheckKind::timed) {
            sampled.insert(check.cell);
        }
    }
    const CellWords words(run);
    return std::ranges::any_of(run.cells, [&](const Cell& cell) {
        return cell.timed() && words.failed_check_of(cell) == nullptr &&
               with_logits.contains(checked_work_of(cell)) && !sampled.contains(cell.id);
    });
}

} // namespace

const Check& worst_of(std::span<const Check* const> checks) {
    return *std::ranges::max(checks, {}, [](const Check* check) {
        return std::tuple(check->status == CheckStatus::failed, check->status != CheckStatus::passed,
                          check->first_difference.has_value(),
                          find(check->figures, figure::bit_identical) != true,
                          find(check->figures, figure::largest_row_error));
    });
}

Document checks_section(const Run& run, Detail detail) {
    if (run.checks.empty()) {
        return {};
    }
    Document section{Heading{"Checks"}, table_of(run, detail)};
    std::set<std::string> shown;
    for (const Check& check : run.checks) {
        const std::string log = find<std::string>(check.figures, "log").value_or("");
        if (check.status == CheckStatus::failed && !log.empty() && shown.insert(log).second) {
            section.emplace_back(
                Folded{fmt::format("The end of the patch's output in the check {}", name_of(check.kind)),
                       {Verbatim{log}}});
        }
    }
    for (const Check& check : run.checks) {
        if (check.kind == CheckKind::ops && is_telling(check)) {
            add_operator_lists(section, check, detail);
        }
    }
    return section;
}

std::vector<std::string> not_covered(const Run& run) {
    std::vector<std::string> gaps;
    add_if_unchecked(gaps, run, CheckKind::tokens);
    add_if_unchecked(gaps, run, CheckKind::logits);
    if (has_unsampled_rounds(run)) {
        gaps.emplace_back("the output of the timed work");
    }
    add_kernels_left_out(gaps, run, CheckKind::logits, "in the comparison by layers");
    add_kernels_left_out(gaps, run, CheckKind::ops, "in the operator tests");
    const Reach reach = reach_of(run);
    if (reach.generated > 0) {
        gaps.push_back(fmt::format("generation past {} tokens", reach.generated));
    }
    gaps.push_back(reach.positions > 0 ? fmt::format("long context (past {} positions)", reach.positions)
                                       : "long context");
    if (reach.slots < 2) {
        gaps.emplace_back("several slots");
    }
    if (!reach.speculation) {
        gaps.emplace_back("speculation");
    }
    if (!reach.ops_filter) {
        gaps.emplace_back("operator tests");
    } else if (!reach.ops_filter->empty()) {
        gaps.push_back("operator tests other than " + *reach.ops_filter);
    }
    return gaps;
}

Paragraph not_covered_line(const Run& run) {
    return {{{fmt::format("Not covered: {}.", fmt::join(not_covered(run), ", ")), Tone::faint}}};
}

} // namespace fuselab::bench
