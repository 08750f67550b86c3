#include "bench/core/launch_changes.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

namespace fuselab::bench {
namespace {

using Cells = std::vector<const Cell*>;

/// Counted cells that differ only in their test, and so share a table.
std::vector<Cells> counted_sets(const Run& run) {
    std::vector<Cells> sets;
    for (const Cell& cell : run.cells) {
        if (!cell.census || cell.failed()) {
            continue;
        }
        const Cell* last = sets.empty() ? nullptr : sets.back().front();
        if (last == nullptr || last->arms != cell.arms || last->model != cell.model ||
            last->settings != cell.settings) {
            sets.emplace_back();
        }
        sets.back().push_back(&cell);
    }
    return sets;
}

std::string source_text(const Cells& cells) {
    const std::string& source = cells.front()->census->base.source;
    if (source == "worker") {
        return "the arms' own dispatch counts";
    }
    if (source == "log") {
        return "matching lines of the log, not launches";
    }
    if (source == "vulkan_ops") {
        return "operations in llama.cpp's Vulkan performance log, not launches";
    }
    std::vector<std::optional<bool>> matches;
    for (const Cell* cell : cells) {
        matches.insert(matches.end(),
                       {cell->census->base.matches_own_counts, cell->census->patch.matches_own_counts});
    }
    std::string text = "counted by " + (source == "cupti"        ? "CUPTI"
                                        : source == "level_zero" ? "Level Zero"
                                                                 : source);
    if (std::ranges::count(matches, false) > 0) {
        return text + ", which differs from the arm's own counts";
    }
    return std::ranges::count(matches, true) > 0 ? text + ", and equal to the arm's own counts" : text;
}

bool is_timed(const Both<Census>& census) {
    return !census.base.times.empty() && !census.patch.times.empty();
}

/// For each step, of one kernel or else of all.
double microseconds_of(const Census& census, const std::optional<std::string>& kernel = std::nullopt) {
    const auto found = kernel ? census.times.find(*kernel) : census.times.end();
    const std::int64_t one = found == census.times.end() ? 0 : found->second;
    return static_cast<double>(kernel ? one : total_launches(census.times)) / 1e3 /
           static_cast<double>(census.steps);
}

/// By more than two traces of the same work differ, and by enough to show in a step.
bool time_differs(const Both<Census>& census, const std::string& kernel) {
    const double base = microseconds_of(census.base, kernel);
    const double shift = std::abs(microseconds_of(census.patch, kernel) - base);
    return is_timed(census) && shift > 0.1 * base && shift > 0.005 * microseconds_of(census.base);
}

/// Decoding comes last among the tests and matters most, so its largest changes lead.
std::vector<std::string> changed_names(const Cells& cells) {
    std::vector<std::string> names;
    std::set<std::string> seen;
    for (const Cell* cell : Cells(cells.rbegin(), cells.rend())) {
        for (const KernelChange& change :
             changed_kernels(cell->census->base.launches, cell->census->patch.launches)) {
            if (seen.insert(change.kernel).second) {
                names.push_back(change.kernel);
            }
        }
        for (const auto& [kernel, unused] : cell->census->base.times) {
            if (time_differs(*cell->census, kernel) && std::ranges::count(names, kernel) == 0) {
                names.push_back(kernel);
            }
        }
    }
    return names;
}

/// Of one kernel, or else of all.
void add_counts(std::vector<Text>& row, const Both<Census>& census,
                const std::optional<std::string>& kernel) {
    const auto count = [&](Side side) {
        const LaunchCounts& launches = census[side].launches;
        return !kernel ? total_launches(launches) : launches.contains(*kernel) ? launches.at(*kernel) : 0;
    };
    const std::int64_t gain = count(Side::patch) - count(Side::base);
    if (gain == 0 && kernel && !time_differs(census, *kernel)) {
        row.resize(row.size() + 3);
        return;
    }
    row.emplace_back(per_step(count(Side::base), census.base.steps) + " → " +
                     per_step(count(Side::patch), census.patch.steps));
    row.emplace_back(gain == 0 ? "" : (gain > 0 ? "+" : "-") + per_step(std::abs(gain), census.patch.steps));
    row.emplace_back(is_timed(census) ? fmt::format("{:.0f} → {:.0f}", microseconds_of(census.base, kernel),
                                                    microseconds_of(census.patch, kernel))
                                      : "");
}

Document changed_kernel_table(const CellWords& words, const Cells& cells, Detail detail) {
    constexpr std::size_t most_on_screen = 8;
    constexpr std::size_t longest_name = 56;
    const std::string label = words.label(*cells.front());
    const std::string beyond_test = label.substr(cells.front()->test.name().size());
    Document document{Heading{"Launches" + beyond_test, source_text(cells)}};
    const std::vector<std::string> names = changed_names(cells);
    if (names.empty()) {
        document.emplace_back(Paragraph{{"both arms launch the same kernels"}});
        return document;
    }
    Table table{.columns = {{"kernel"}}};
    for (const Cell* cell : cells) {
        const char* step = !cell->test.benchmark.empty() ? "run" : cell->test.prompt > 0 ? "prompt" : "token";
        table.columns.push_back({fmt::format("{}, per {}", cell->test.name(), step), Align::right});
        table.columns.push_back({"change", Align::right});
        table.columns.push_back({"traced µs", Align::right});
    }
    const bool is_cut = detail == Detail::screen && names.size() > most_on_screen + 1;
    for (const std::string& name : std::span(names).first(is_cut ? most_on_screen : names.size())) {
        std::vector<Text>& row = table.rows.emplace_back();
        row.emplace_back(detail == Detail::screen ? shortened(name, longest_name) : name, Tone::code);
        for (const Cell* cell : cells) {
            add_counts(row, *cell->census, name);
        }
    }
    if (is_cut) {
        table.rows.push_back({{fmt::format("and {} more", names.size() - most_on_screen), Tone::faint}});
    }
    if (std::ranges::any_of(cells, [](const Cell* cell) { return is_timed(*cell->census); })) {
        std::vector<Text>& row = table.rows.emplace_back(1, Text("all kernels", Tone::strong));
        for (const Cell* cell : cells) {
            add_counts(row, *cell->census, std::nullopt);
        }
    }
    document.emplace_back(table);
    return document;
}

Document uncounted(const Run& run) {
    std::vector<std::string> reasons;
    for (const Cell& cell : run.cells) {
        if (!cell.failed() && !cell.why_no_census.empty() &&
            std::ranges::count(reasons, cell.why_no_census) == 0) {
            reasons.push_back(cell.why_no_census);
        }
    }
    if (reasons.empty()) {
        return {};
    }
    return {Heading{"Launches", fmt::format("not measured: {}", fmt::join(reasons, "; "))}};
}

Document expectations(const Run& run) {
    if (run.expectations.empty()) {
        return {};
    }
    const bool has_several_patches = pairs_of(run).size() > 1;
    Table table{.columns = {{}, {}, {}, {}}};
    for (const ExpectationResult& result : run.expectations) {
        const Text status = result.status == ExpectationStatus::holds   ? Text("holds", Tone::good)
                            : result.status == ExpectationStatus::fails ? Text("fails", Tone::bad)
                                                                        : Text("not counted", Tone::caution);
        table.rows.push_back({status,
                              {has_several_patches ? run.arms.at(result.patch_arm).text : "", Tone::code},
                              {result.text, Tone::code},
                              result.detail});
    }
    return {Heading{"Expectations"}, table};
}

} // namespace

Document launches_section(const Run& run, Detail detail) {
    constexpr std::size_t most_tables_on_screen = 2;
    Document document;
    std::vector<Cells> sets = counted_sets(run);
    if (detail == Detail::screen && sets.size() > most_tables_on_screen) {
        sets.resize(1);
    }
    for (const CellWords words(run); const Cells& cells : sets) {
        append(document, changed_kernel_table(words, cells, detail));
    }
    append(document, uncounted(run));
    append(document, expectations(run));
    return document;
}

} // namespace fuselab::bench
