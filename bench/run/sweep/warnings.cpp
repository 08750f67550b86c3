#include "bench/run/sweep/warnings.hpp"

#include "bench/core/conditions_summary.hpp"
#include "bench/core/differences.hpp"
#include "bench/measure/schedule/proof.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

namespace fuselab::bench {
namespace {

/// The llama.cpp worker always has libraries, so having run with none means that a wrapper hid them.
bool has_unseen_libraries(const Run& run, std::size_t index) {
    const Arm& arm = run.arms[index];
    const auto ran = [&](const Cell& cell) {
        return (cell.arms.base == index || cell.arms.patch == index) && cell.timed();
    };
    return arm.family == Family::llama_cpp && arm.driver == Driver::worker && !arm.wrapper.empty() &&
           std::ranges::none_of(arm.files, [](const auto& file) { return is_llama_library(file.first); }) &&
           std::ranges::any_of(run.cells, ran);
}

std::optional<std::string> pair_warning(const Run& run, std::size_t base_arm, std::size_t patch_arm) {
    const Arm& base = run.arms[base_arm];
    const Arm& patch = run.arms[patch_arm];
    if (has_unseen_libraries(run, base_arm) || has_unseen_libraries(run, patch_arm)) {
        return fmt::format(
            "the libraries that {} and its base loaded could not be seen, so nothing proves that they "
            "differ; let the wrapper pass LD_DEBUG and LD_DEBUG_OUTPUT on, and share TMPDIR",
            patch.text);
    }
    if (are_identical(base, patch)) {
        return fmt::format("{} and its base are identical, so this is a control: any change is noise",
                           patch.text);
    }
    bool is_counted = false;
    for (const Cell& cell : run.cells) {
        if (cell.arms == Both<std::size_t>{base_arm, patch_arm} && cell.census) {
            if (cell.census->base.launches != cell.census->patch.launches || !cell.why_not_timed.empty()) {
                return std::nullopt;
            }
            is_counted = true;
        }
    }
    if (!is_counted) {
        return std::nullopt;
    }
    return fmt::format(
        "no sign that the change ran: {} launches the same kernels as its base; {}", patch.text,
        base.environment != patch.environment ? "check the spelling of the variables that differ"
                                              : "that is expected only of a change inside a kernel");
}

/// Adds "<tests>: <text>" for the cells that it applies to, if any.
template <class Predicate>
void add_for_cells(std::vector<std::string>& warnings, const Run& run, Predicate applies,
                   std::string_view text) {
    std::vector<std::string> tests;
    for (const Cell& cell : run.cells) {
        if (!cell.failed() && applies(cell)) {
            tests.push_back(cell.test.name());
        }
    }
    constexpr std::size_t most_named = 3;
    if (tests.size() > most_named || std::set(tests.begin(), tests.end()).size() < tests.size()) {
        warnings.push_back(fmt::format("{} cells: {}", tests.size(), text));
    } else if (!tests.empty()) {
        warnings.push_back(fmt::format("{}: {}", fmt::join(tests, ", "), text));
    }
}

bool was_throttled(const Cell& cell) {
    return std::ranges::any_of(summarize_conditions(cell),
                               [](const DeviceSummary& card) { return !card.throttles.empty(); });
}

bool is_moved_control(const Cell& cell) {
    return cell.is_control && cell.timed() && !cell.judgement->below_delta &&
           (cell.judgement->verdict == Verdict::faster || cell.judgement->verdict == Verdict::slower);
}

} // namespace

std::vector<std::string> warnings_about(const Run& run) {
    std::vector<std::string> warnings;
    std::set<std::pair<std::size_t, std::size_t>> pairs;
    for (const Cell& cell : run.cells) {
        if (pairs.emplace(cell.arms.base, cell.arms.patch).second) {
            if (const auto warning = pair_warning(run, cell.arms.base, cell.arms.patch)) {
                warnings.push_back(*warning);
            }
        }
    }
    const auto too_steady = [](const Cell& cell) { return cell.timed() && cell.judgement->too_steady; };
    const auto stalled = [](const Cell& cell) {
        return cell.timed() && cell.judgement->trimmed && stalls_are_uneven(*cell.judgement);
    };
    const auto changed_late = [](const Cell& cell) {
        return cell.timed() && cell.judgement->long_blocks_only;
    };
    const auto undecided = [](const Cell& cell) {
        return cell.timed() && cell.judgement->verdict == Verdict::inconclusive;
    };
    const auto blurred_by_stalls = [&](const Cell& cell) {
        return undecided(cell) && cell.judgement->trimmed && !stalled(cell) &&
               clears_delta(*cell.judgement->trimmed, run.delta_percent);
    };
    add_for_cells(warnings, run, too_steady,
                  "the rounds hardly differ; check for cached results or a coarse timer");
    add_for_cells(warnings, run, stalled, "one arm stalls more often than the other, so total time decided");
    add_for_cells(warnings, run, undecided,
                  "undecided; allow more with --max-blocks or --time, or widen --delta");
    add_for_cells(warnings, run, blurred_by_stalls,
                  "stalls on both arms blur total time; quiet the machine, or judge typical slices with "
                  "--series trimmed");
    add_for_cells(
        warnings, run, changed_late,
        "the change is another once the arms have run for a while, so only long rounds were judged");
    add_for_cells(warnings, run, was_throttled,
                  "the card throttled, so one arm's heat may have slowed the other; every round counts; "
                  "confirm with --schedule launch");
    add_for_cells(
        warnings, run, is_moved_control,
        "the control model changed too; the arms differ in more than the fusion, or the machine is biased");
    for (const CheckDefinition& asked : check_kinds) {
        const auto left_out = std::ranges::find_if(run.checks, [&](const Check& check) {
            return check.kind == asked.kind && check.status == CheckStatus::not_run;
        });
        if (asked.runs == CheckDefinition::Runs::on_request && left_out != run.checks.end()) {
            warnings.push_back(fmt::format("the {} check was asked for, but was not run: {}", asked.name,
                                           left_out->summary));
        }
    }
    const auto is_missing_by_default = [](const Check& check) {
        return is_missing(check) && check.kind != CheckKind::ops && check.kind != CheckKind::server;
    };
    if (const auto missing = std::ranges::find_if(run.checks, is_missing_by_default);
        missing != run.checks.end()) {
        warnings.push_back(
            fmt::format("the {} check compared nothing ({}); --checks none asks for the speed alone",
                        name_of(missing->kind), missing->summary));
    }
    if (const auto lost = std::ranges::count_if(run.cells, &Cell::lost); lost > 0) {
        warnings.push_back(fmt::format("{} cell{} lost with a job; --resume tries again", lost,
                                       lost == 1 ? " was" : "s were"));
    }
    return warnings;
}

} // namespace fuselab::bench
