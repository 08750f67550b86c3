#include "bench/report/pages/lead_table.hpp"

#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace fuselab::bench {
namespace {

/// Each has its own columns.
enum Kind { prompt, decode, other_kind, kinds };

Kind kind_of(const Test& test) {
    if (!test.benchmark.empty() || (test.prompt > 0 && test.generate > 0)) {
        return other_kind;
    }
    return test.prompt > 0 ? prompt : decode;
}

/// Cells that differ in their test alone.
struct Line {
    const Showing* showing = nullptr;
    const Cell* first = nullptr;
    std::array<const Cell*, kinds> cells{};
};

std::vector<Line> lines_of(std::span<const Showing> showings) {
    std::vector<Line> lines;
    for (const Showing& showing : showings) {
        struct Alike {
            std::vector<std::size_t> lines;
            std::array<std::size_t, kinds> filled{}; // how many of them have a cell of each kind
        };
        std::map<Cell::Setup, Alike> by_work;
        for (const int id : showing.cells) {
            const Cell& cell = showing.run->cells.at(id - 1);
            Alike& alike = by_work[cell.setup()];
            const std::size_t place = alike.filled[kind_of(cell.test)]++;
            if (place == alike.lines.size()) {
                alike.lines.push_back(lines.size());
                lines.push_back({&showing, &cell});
            }
            lines[alike.lines[place]].cells[kind_of(cell.test)] = &cell;
        }
    }
    return lines;
}

/// The name of the one test of this kind, which can then head its column. Empty when there are several.
std::string only_test(std::span<const Line> lines, Kind kind) {
    std::set<std::string> names;
    for (const Line& line : lines) {
        if (line.cells[kind] != nullptr) {
            names.insert(line.cells[kind]->test.name());
        }
    }
    return names.size() == 1 ? *names.begin() : "";
}

std::string split_text(const CellWords& words, const Cell& cell) {
    std::vector<std::string> keys = words.swept();
    const std::string shares = find(cell.settings, setting::tensor_split).value_or("");
    const std::string mode = find(cell.settings, setting::split_mode).value_or("");
    const bool is_split = !shares.empty() || devices_of(cell).find('/') != std::string::npos;
    for (const char* shown : {setting::devices.key, setting::tensor_split.key, setting::split_mode.key,
                              setting::logical_devices.key, setting::depth.key}) {
        std::erase(keys, shown);
    }
    std::vector<std::string> parts{devices_of(cell),
                                   has(cell.settings, setting::logical_devices) ? "(logical)" : "",
                                   is_split ? mode : "",
                                   shares,
                                   cell.depth() > 0 ? fmt::format("depth={}", cell.depth()) : "",
                                   settings_text(cell, keys)};
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, " "));
}

void add_figures(std::vector<Text>& row, const Cell* cell, bool names_test) {
    if (cell == nullptr || !cell->timed()) {
        row.resize(row.size() + 2);
        return;
    }
    const Both<double> figures = cell->figures();
    row.emplace_back(fmt::format("{}{} → {}", names_test ? cell->test.name() + ": " : "",
                                 figure_text(figures.base, cell->test),
                                 figure_text(figures.patch, cell->test)));
    row.emplace_back(estimate_text(cell->judgement->estimate()));
}

/// Both arms read the same weights, so either may tell their size.
std::string bandwidth_text(const Cell* cell) {
    if (cell == nullptr || !cell->timed()) {
        return {};
    }
    const auto told = [&](Side side) { return find<std::int64_t>(cell->loaded[side], "weight_bytes"); };
    const auto gigabytes_a_second = [&](Side side) {
        const double rate =
            static_cast<double>(told(side) ? *told(side) : *told(other(side))) * cell->figures()[side] / 1e9;
        return fmt::format("{:.{}f}", rate, rate < 100 ? 1 : 0);
    };
    return told(Side::base) || told(Side::patch)
               ? gigabytes_a_second(Side::base) + " → " + gigabytes_a_second(Side::patch)
               : "";
}

/// What overrules every speed of this patch.
std::optional<Text> fault_words(const Run& run, const CellWords& words, const Cell& cell) {
    if (const Check* check = words.failed_check_of(cell)) {
        return Text(fmt::format("{}: the {} check fails", shows_wrong(*check) ? "wrong" : "broken",
                                name_of(check->kind)),
                    Tone::bad);
    }
    if (run.arm(cell, Side::patch).build_failure) {
        const bool base_builds = !run.arm(cell, Side::base).build_failure;
        return base_builds ? Text("broken: the patch does not build", Tone::bad)
                           : Text("neither arm builds", Tone::caution);
    }
    return std::nullopt;
}

Text verdict_words(const Line& line, const CellWords& words) {
    const Run& run = *line.showing->run;
    if (const std::optional<Text> fault = fault_words(run, words, *line.first)) {
        return *fault;
    }
    if (const auto standing = line.showing->standing_faults.find(line.first->arms.patch);
        standing != line.showing->standing_faults.end()) {
        return standing->second;
    }
    const auto is_open = [](const Cell* cell) {
        return cell != nullptr && (cell->failed() || !cell->checked);
    };
    if (!run.timing_asked && run.finished && std::ranges::none_of(line.cells, is_open) &&
        verdict_of(run) == Verdict::passed) {
        return "passed, not timed";
    }
    std::vector<std::string> parts;
    std::set<Tone> tones;
    for (const ExpectationResult& result : run.expectations) {
        if (result.patch_arm == line.first->arms.patch && result.status != ExpectationStatus::holds) {
            const bool fails = result.status == ExpectationStatus::fails;
            parts.push_back(fmt::format("{}: {}", fails ? "not fired" : "not counted", result.text));
            tones.insert(fails ? Tone::bad : Tone::caution);
        }
    }
    for (const Cell* cell : line.cells) {
        if (cell != nullptr) {
            const Text verdict = words.verdict(*cell);
            parts.push_back(cell->test.name() + " " + verdict.content);
            tones.insert(verdict.tone);
        }
    }
    if (!run.finished) {
        parts.emplace_back("run not finished");
    }
    return {fmt::to_string(fmt::join(parts, "; ")), tones.contains(Tone::bad)    ? Tone::bad
                                                    : tones.contains(Tone::good) ? Tone::good
                                                                                 : Tone::plain};
}

} // namespace

Table lead_table(std::span<const Showing> showings) {
    constexpr std::array<const char*, kinds> kind_names{"prompt", "decode", "test"};
    const std::vector<Line> lines = lines_of(showings);
    std::array<std::string, kinds> tests;
    Table table{.columns = {{"GPU"}, {"comparison"}, {"patch"}, {"model"}, {"split"}}};
    for (const Kind kind : {prompt, decode, other_kind}) {
        tests[kind] = only_test(lines, kind);
        const std::string name = tests[kind].empty() ? kind_names[kind] : tests[kind];
        table.columns.push_back({name + (kind == other_kind ? "" : " t/s"), Align::right});
        table.columns.push_back({name + " change", Align::right});
        if (kind == decode) {
            table.columns.push_back({"weights GB/s", Align::right});
        }
    }
    table.columns.push_back({"verdict"});

    std::map<const Run*, CellWords> words_of_runs;
    for (const Line& line : lines) {
        const CellWords& words =
            words_of_runs.try_emplace(line.showing->run, *line.showing->run).first->second;
        std::vector<Text> row{
            line.showing->gpu,
            line.showing->name,
            {words.has_several_pairs() ? words.pair_text(line.first->arms) : "", Tone::code},
            model_text(*line.first),
            split_text(words, *line.first)};
        for (const Kind kind : {prompt, decode, other_kind}) {
            add_figures(row, line.cells[kind], tests[kind].empty());
            if (kind == decode) {
                row.emplace_back(bandwidth_text(line.cells[kind]));
            }
        }
        row.push_back(verdict_words(line, words));
        table.rows.push_back(std::move(row));
    }
    return table;
}

Paragraph lead_legend(std::span<const Showing> showings) {
    std::set<double> levels;
    for (const Showing& showing : showings) {
        levels.insert(100 * (1 - showing.run->alpha));
    }
    return {{{fmt::format("Figures are base → patch. A positive change means that the patch is faster. A "
                          "run's intervals, in "
                          "brackets, all hold together with {:g}% confidence.",
                          fmt::join(levels, "% or ")),
              Tone::faint}}};
}

} // namespace fuselab::bench
