#include "bench/report/pages/summary.hpp"

#include "bench/core/arm_text.hpp"
#include "bench/core/differences.hpp"
#include "bench/report/checks.hpp"
#include "bench/report/cost_section.hpp"
#include "bench/report/pages/portable.hpp"
#include "bench/report/pages/run_details.hpp"
#include "bench/report/pages/trend.hpp"
#include "bench/report/wording.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <map>

namespace fuselab::bench {
namespace {

std::string name_of_arm(const Arm& arm, const Arm& rival) {
    std::vector<std::string> words{arm.facts.contains("commit") ? short_commit(arm.fact("commit"))
                                                                : arm.text};
    for (const auto& [name, value] : arm.environment) {
        if (value && (!rival.environment.contains(name) || rival.environment.at(name) != value)) {
            words.push_back(name + "=" + *value);
        }
    }
    return fmt::to_string(fmt::join(words, " with "));
}

std::string hardware_of(const Cell& cell) {
    const std::string gpu = gpu_of(cell);
    return gpu.empty() ? devices_of(cell) : gpu;
}

std::string place_of_finding(const CellWords& words, const Cell& cell) {
    std::vector<std::string> parts{model_text(cell), hardware_of(cell), settings_text(cell, words.swept())};
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, ", "));
}

/// What a reviewer must not miss, the gravest first.
Paragraph faults_of(const Run& run) {
    constexpr std::size_t most_lines = 5;
    const CellWords words(run);
    Paragraph faults;
    for (const Check& check : run.checks) {
        if (check.status == CheckStatus::failed) {
            faults.lines.emplace_back(fmt::format("The {} check fails ({}): {}", name_of(check.kind),
                                                  place_of_finding(words, run.cells.at(check.cell - 1)),
                                                  check.summary),
                                      Tone::bad);
        }
    }
    for (const Cell& cell : run.cells) {
        if (cell.failures.patch && !cell.failures.base) {
            faults.lines.emplace_back(fmt::format("The patch fails {} ({}): {}", cell.test.name(),
                                                  place_of_finding(words, cell),
                                                  cell.failures.patch->message),
                                      Tone::bad);
        }
    }
    for (const ExpectationResult& result : run.expectations) {
        if (result.status == ExpectationStatus::fails) {
            faults.lines.emplace_back(fmt::format("Not as expected, {}: {}", result.text, result.detail),
                                      Tone::bad);
        }
    }
    for (const Cell& cell : run.cells) {
        if (cell.timed() && cell.judgement->verdict == Verdict::slower && !cell.judgement->below_delta) {
            faults.lines.emplace_back(fmt::format("{} is slower ({}): {}", cell.test.name(),
                                                  place_of_finding(words, cell),
                                                  estimate_text(cell.judgement->estimate())),
                                      Tone::bad);
        }
    }
    if (const std::size_t count = faults.lines.size(); count > most_lines) {
        faults.lines.resize(most_lines);
        faults.lines.emplace_back("The tables below have more.");
    }
    return faults;
}

/// As llama.cpp's compare-llama-bench.py lays it out, with the interval that it lacks.
Document speeds_of(const Run& run) {
    if (!run.timing_asked) {
        return {};
    }
    const std::string unit = run.cells.front().test.benchmark.empty() ? "t/s " : "";
    const bool has_one_base = run.arms.size() == 2;
    const CellWords words(run);
    Table table{.columns = {{"GPU"},
                            {"Model"},
                            {"Settings"},
                            {"Base"},
                            {"Test"},
                            {unit + "base", Align::right},
                            {unit + "patch", Align::right},
                            {"Speedup", Align::right},
                            {"Change, with its interval", Align::right},
                            {"Verdict"}}};
    std::vector<const Cell*> cells;
    std::ranges::transform(run.cells, std::back_inserter(cells), [](const Cell& cell) { return &cell; });
    if (std::ranges::any_of(cells, &Cell::timed)) { // the checks tell of those that were only checked
        std::erase_if(cells, [](const Cell* cell) {
            return !cell->timed() && !cell->failed() && !cell->why_not_timed.empty();
        });
    }
    std::ranges::stable_sort(cells, {}, [](const Cell* cell) {
        return std::tuple(hardware_of(*cell), model_text(*cell), cell->settings, cell->test.generate,
                          cell->test.prompt);
    });
    for (const Cell* cell : cells) {
        std::vector<Text> row{hardware_of(*cell), model_text(*cell), settings_text(*cell, words.swept()),
                              has_one_base ? "" : name_of_arm(run.arm(*cell, Side::base), run.arms.front()),
                              cell->test.name()};
        if (cell->timed()) {
            const Estimate& estimate = cell->judgement->estimate();
            row.insert(row.end(),
                       {figure_text(cell->figures().base, cell->test),
                        figure_text(cell->figures().patch, cell->test),
                        fmt::format("{:.3f}", 1 + estimate.change_percent / 100), estimate_text(estimate)});
        }
        row.resize(table.columns.size() - 1);
        row.push_back(words.verdict(*cell));
        table.rows.push_back(std::move(row));
    }
    const std::string settings = unusual_settings(run);
    return {Heading{"Speed"}, table,
            Paragraph{{{fmt::format("Timed in alternating rounds{}. The intervals of each run hold together "
                                    "with {:g}% confidence.",
                                    settings.empty() ? "" : ", with " + settings, 100 * (1 - run.alpha)),
                        Tone::faint}}}};
}

Document tally_of_checks(const Run& run) {
    std::map<CheckKind, std::vector<const Check*>> suites;
    for (const Check& check : run.checks) {
        suites[check.kind].push_back(&check);
    }
    if (suites.empty()) {
        return {Heading{"Checks"}, Paragraph{{{"None was run.", Tone::caution}}}};
    }
    Table table{.columns = {{"Check"}, {"Passed", Align::right}, {"Worst result"}, {"Where"}}};
    const CellWords words(run);
    for (const auto& [kind, checks] : suites) {
        const auto passed = std::ranges::count(checks, CheckStatus::passed, &Check::status);
        const Check& worst = worst_of(checks);
        const bool is_pass = worst.status == CheckStatus::passed;
        table.rows.push_back(
            {std::string(name_of(kind)),
             {fmt::format("{}/{}", passed, checks.size()),
              worst.status == CheckStatus::failed ? Tone::bad : Tone::plain},
             (is_pass ? "" : in_words(name_of(worst.status)) + ": ") + worst.summary,
             checks.size() == 1 ? "" : place_of_finding(words, run.cells.at(worst.cell - 1))});
    }
    return {Heading{"Checks"}, table};
}

Document memory_of(const Run& run) {
    std::map<std::pair<std::string, std::string>, Both<ArmCosts>> peaks;
    for (const Cell& cell : run.cells) {
        for (const Side side : both_sides) {
            for (const auto& [kind, value] : cell.costs[side]) {
                raise_cost(peaks[{hardware_of(cell), model_text(cell)}][side], kind, value);
            }
        }
    }
    Table table{.columns = {{"GPU"}, {"Model"}, {"Device, MB", Align::right}, {"Host, MB", Align::right}}};
    for (const auto& entry : peaks) {
        const Both<ArmCosts>& costs = entry.second;
        const auto megabytes = [&](CostKind kind) {
            return costs.base.contains(kind) && costs.patch.contains(kind)
                       ? fmt::format("{:.0f} → {:.0f}", costs.base.at(kind) / 1e6, costs.patch.at(kind) / 1e6)
                       : "";
        };
        table.rows.push_back({entry.first.first, entry.first.second, megabytes(CostKind::device_memory),
                              megabytes(CostKind::host_memory)});
    }
    Document document{Heading{"Peak memory"}, table};
    if (peaks.empty()) {
        document.back() = Paragraph{{"Not measured."}};
    }
    append(document, cost_section(run, Detail::screen));
    return document;
}

/// Where one run has found the patch wrong, the others' verdicts on its speed are void.
Folded every_run(std::span<const PatchInRun> all, bool is_wrong) {
    constexpr std::size_t most_in_full = 8; // a comment on GitHub holds 65,536 characters
    Folded folded{all.size() == 1 ? "The run in full" : fmt::format("The {} runs behind this", all.size())};
    for (const PatchInRun& patch : all.last(std::min(all.size(), most_in_full))) {
        const Run part = standing_findings({&patch, 1});
        const bool is_void = is_wrong && failed_check(part, 0) == nullptr;
        folded.content.emplace_back(Heading{fmt::format("{} UTC", minute_of(part.started)),
                                            is_void ? "" : headline(part).title.content, 4});
        for (Document section :
             {Document{commits_of(part)}, is_void || !part.timing_asked ? Document() : speed_section(part),
              cost_section(part, Detail::full), launches_section(part, Detail::full), checks_section(part),
              failures_section(part, Detail::full), method_section(part, Detail::full),
              Document{warnings_of(*patch.run)}}) {
            for (auto& piece : section) {
                if (auto* heading = std::get_if<Heading>(&piece)) {
                    heading->level = 5; // under its run's
                }
            }
            append(folded.content, std::move(section));
        }
    }
    return folded;
}

/// The newest, which is loaded into `run`.
PatchInRun patch_called(const std::string& named, std::span<Store> stores, Run& run) {
    constexpr std::size_t shortest_commit = 7;
    const std::optional<std::int64_t> number =
        named.size() < shortest_commit ? as_number<std::int64_t>(named) : std::nullopt;
    if (named.empty() || number) {
        run = stores.front().load(number);
        const std::vector<Both<std::size_t>> pairs = pairs_of(run);
        if (pairs.size() != 1) {
            throw Error(ErrorKind::bad_input, fmt::format("run {} has {} patches", run.id, pairs.size()),
                        "name one, as fuselab history shows it");
        }
        return {&run, pairs.front()};
    }
    for (Store& store : stores) {
        for (const std::int64_t id : ids_of(find_runs(store.database(), {.arm = git_name(named)}))) {
            run = store.load(id);
            for (const Both<std::size_t>& pair : pairs_of(run)) {
                const Arm& arm = run.arms.at(pair.patch);
                if (git_name(arm.text) == git_name(named) ||
                    arm.fact("commit").starts_with(git_name(named))) {
                    return {&run, pair};
                }
            }
        }
    }
    throw Error(ErrorKind::bad_input, fmt::format("no run has the patch '{}'", named),
                "fuselab history lists them");
}

} // namespace

Summary summary_of(std::span<const PatchInRun> all) {
    const Run run = standing_findings(all);
    const Arm& patch = run.arms.front();
    const Arm& base = run.arms.at(1);
    Heading title = headline(run);
    std::string opening = fmt::format("{} against {}", name_of_arm(patch, base), name_of_arm(base, patch));
    if (patch.facts.contains("subject") && !patch.fact("commit").ends_with(dirty_ending)) {
        opening = fmt::format("{} ({})", patch.fact("subject"), opening);
    }
    Document document{Heading{title.title}, faults_of(run), Paragraph{{opening + ". " + title.detail + "."}}};
    for (Document section :
         {speeds_of(run), launches_section(run, Detail::screen), tally_of_checks(run), memory_of(run)}) {
        append(document, std::move(section));
    }
    std::vector<std::string> commands;
    for (const PatchInRun& each : all) {
        if (std::string command = portable_command(each); std::ranges::count(commands, command) == 0) {
            commands.push_back(std::move(command));
        }
    }
    append(document, {Heading{"Not claimed"}, not_claimed(run),
                      every_run(all, failed_check(run, 0) != nullptr), Heading{"To repeat it"}});
    if (patch.fact("commit").ends_with(dirty_ending)) {
        document.emplace_back(
            Paragraph{{"The patch was not a commit, so this needs its changes in the checkout."}});
    }
    document.emplace_back(Verbatim{fmt::to_string(fmt::join(commands, "\n"))});

    Json json = run_json(run);
    for (const char* of_one_run : {"run", "command_line"}) {
        json.erase(of_one_run);
    }
    json["commands"] = commands;
    return {{without_local_names(std::move(document), all), std::move(json)}, verdict_of(run)};
}

Summary summary_in(std::span<Store> stores, const std::string& named) {
    std::deque<Run> loaded;
    const PatchInRun patch = patch_called(named, stores, loaded.emplace_back());
    std::vector<const Run*> runs;
    for (Store& store : stores) {
        for (const std::int64_t id : runs_that_may_hold(store, patch.arm(Side::patch))) {
            const Run& run = loaded.emplace_back(store.load(id));
            const auto is_copy = [&](const Run* known) { // as a merge leaves
                return std::tie(known->started, known->machine, known->command_line, known->seconds) ==
                       std::tie(run.started, run.machine, run.command_line, run.seconds);
            };
            if (std::ranges::none_of(runs, is_copy)) {
                runs.push_back(&run);
            }
        }
    }
    const auto is_control = [](const PatchInRun& each) {
        return are_identical(each.arm(Side::base), each.arm(Side::patch));
    };
    std::vector<PatchInRun> all = appearances(patch, runs);
    std::erase_if(all, [&](const PatchInRun& each) { return is_control(each) != is_control(patch); });
    return summary_of(all);
}

} // namespace fuselab::bench
