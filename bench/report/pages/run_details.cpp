#include "bench/report/pages/run_details.hpp"

#include "bench/core/shell_words.hpp"
#include "bench/report/checks.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace fuselab::bench {
namespace {

void add_rounds(Table& table, const Cell& cell, const std::string& label) {
    for (int round = 1; const Block& block : cell.blocks) {
        const auto rate = [&](Side side) {
            const auto add = [side](double sum, const SlicePair& slice) { return sum + slice[side]; };
            return block.work / std::accumulate(block.slices.begin(), block.slices.end(), 0.0, add);
        };
        const auto figure = [&](Side side) {
            return figure_text(cell.test.benchmark.empty() ? rate(side) : 1 / rate(side), cell.test);
        };
        table.rows.push_back({round == 1 ? label : "", std::to_string(round),
                              std::string(name_of(block.first)), figure(Side::base), figure(Side::patch),
                              change_text(100 * (rate(Side::patch) / rate(Side::base) - 1))});
        ++round;
    }
}

Table machine_of(const Run& run) {
    Table table{.columns = {{}, {}}};
    for (const auto& [name, value] : run.machine) {
        if (name != "host" && !value.empty()) {
            table.rows.push_back({{name, Tone::faint}, value});
        }
    }
    return table;
}

} // namespace

Table commits_of(const Run& run) {
    Table table{.columns = {{"arm"}, {"commit"}, {"subject"}, {"options"}, {"compiler"}}};
    for (const Arm& arm : run.arms) {
        if (arm.facts.contains("commit")) {
            table.rows.push_back({{arm.text, Tone::code},
                                  {arm.fact("commit"), Tone::code},
                                  {arm.fact("subject"), Tone::code},
                                  {arm.fact("options"), Tone::code},
                                  arm.fact("compiler")});
        }
    }
    return table;
}

Table not_claimed(const Run& run) {
    const auto any_cell = [&](auto is_so) { return std::ranges::any_of(run.cells, is_so); };
    Table list{.columns = {{}}};
    list.rows.push_back({"Anything about other GPUs, models, tests or settings than those shown."});
    list.rows.push_back(
        {fmt::format("Correctness in what no check covered: {}.", fmt::join(not_covered(run), ", "))});
    if (any_cell([](const Cell& cell) { return is_synthetic(cell.model); })) {
        list.rows.push_back(
            {"Quality of text: a synth model has a real model's shapes, but random weights."});
    }
    if (any_cell([](const Cell& cell) { return has(cell.settings, setting::logical_devices); })) {
        list.rows.push_back({"The speed of several cards: logical devices share one."});
    }
    if (any_cell([](const Cell& cell) { return cell.timed() && cell.judgement->verdict == Verdict::same; })) {
        list.rows.push_back(
            {fmt::format("That \"same\" is no change at all: it is one within ±{:g}%.", run.delta_percent)});
    }
    if (any_cell([](const Cell& cell) { return cell.timed(); })) {
        list.rows.push_back({"The cost of a stall too rare to show in the work that was timed."});
    }
    return list;
}

std::string run_name(const Run& run) {
    constexpr std::size_t longest_arm = 48;
    const std::vector<Both<std::size_t>> pairs = pairs_of(run);
    if (!run.title.empty() || pairs.empty()) {
        return run.title;
    }
    if (pairs.size() > 1) {
        return fmt::format("{} comparisons", pairs.size());
    }
    return fmt::format("{} against {}", shortened(run.arms.at(pairs.front().patch).text, longest_arm),
                       shortened(run.arms.at(pairs.front().base).text, longest_arm));
}

Document evidence_of(const Run& run) {
    Document document = ablation_section(run);
    const Document brief = document.empty() ? launches_section(run, Detail::screen) : Document();
    append(document, brief);
    if (Document all = launches_section(run, Detail::full); to_markdown(all) != to_markdown(brief)) {
        document.emplace_back(Folded{"Every kernel that changed", std::move(all)});
    }
    append(document, checks_section(run, Detail::full));
    append(document, failures_section(run, Detail::full));
    document.emplace_back(warnings_of(run));
    return document;
}

Folded rounds_of(const Run& run) {
    Table table{.columns = {{"cell"},
                            {"round", Align::right},
                            {"first"},
                            {"base", Align::right},
                            {"patch", Align::right},
                            {"change", Align::right}}};
    for (const CellWords words(run); const Cell& cell : run.cells) {
        add_rounds(table, cell, words.label(cell));
    }
    Folded folded{"Round by round", method_section(run, Detail::full)};
    folded.content.emplace_back(std::move(table));
    return folded;
}

Document provenance_of(const Run& run) {
    Document arms = arms_section(run, Detail::full);
    arms.emplace_back(machine_of(run));
    return {Heading{"Pinned"},
            commits_of(run),
            Folded{"Arms, settings and machine", std::move(arms)},
            Heading{"Not claimed"},
            not_claimed(run),
            Heading{"To repeat it"},
            Verbatim{shell_line(run.command_line)}};
}

} // namespace fuselab::bench
