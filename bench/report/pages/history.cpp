#include "bench/report/pages/history.hpp"

#include "bench/report/json_values.hpp"
#include "bench/report/pages/trend.hpp"
#include "bench/report/wording.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace fuselab::bench {
namespace {

using Cells = std::span<const Result>;

std::vector<Cells> by_run(std::span<const Result> results) {
    std::vector<Cells> runs;
    for (auto first = results.begin(); first != results.end();) {
        const auto last =
            std::find_if(first, results.end(), [&](const Result& other) { return other.run != first->run; });
        runs.emplace_back(first, last);
        first = last;
    }
    return runs;
}

Text words_of(std::string_view name, Tone tone) {
    return {in_words(name), tone};
}

/// A run's cells, patch by patch.
std::vector<std::vector<Result>> by_patch(Cells cells) {
    std::vector<std::vector<Result>> patches;
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    for (const Result& cell : cells) {
        const auto [place, is_new] = places.try_emplace({cell.arms.base, cell.arms.patch}, patches.size());
        (is_new ? patches.emplace_back() : patches[place->second]).push_back(cell);
    }
    return patches;
}

Text patch_verdict(const Result& result) {
    Text text = words_of(name_of(result.patch_verdict), tone_of(result.patch_verdict));
    text.content += result.finished ? "" : " (unfinished)";
    return text;
}

/// A fault of the patch, or else the cell's own verdict.
Text result_verdict(const Result& result) {
    if (result.status != Status::ok) {
        return words_of(name_of(result.status), Tone::bad);
    }
    if (result.patch_verdict == Verdict::wrong || result.patch_verdict == Verdict::not_fired ||
        !result.speed) {
        return patch_verdict(result);
    }
    const Verdict verdict = result.speed->verdict;
    return result.speed->below_delta
               ? Text(fmt::format("{}, within {}%", name_of(verdict), result.delta_percent))
               : words_of(name_of(verdict), tone_of(verdict));
}

std::string changes_of(Cells cells) {
    constexpr std::size_t most_named = 3;
    std::vector<double> changes;
    std::vector<std::string> parts;
    for (const Result& cell : cells) {
        if (cell.speed) {
            changes.push_back(cell.speed->estimate.change_percent);
            parts.push_back(shortened(cell.test, 24) + " " + change_text(changes.back()));
        }
    }
    if (changes.size() <= most_named) {
        return fmt::to_string(fmt::join(parts, ", "));
    }
    const auto [lowest, highest] = std::ranges::minmax(changes);
    return fmt::format("{} cells: {} to {}", changes.size(), change_text(lowest), change_text(highest));
}

/// The first cell's value, and a sign that others differ.
template <class Projection>
std::string first_of(Cells cells, Projection text_of) {
    const std::string first = text_of(cells.front());
    const bool has_others =
        std::ranges::any_of(cells, [&](const Result& cell) { return text_of(cell) != first; });
    return shortened(first, 32) + (has_others ? ", …" : "");
}

/// Over at least the band of delta, so that noise does not look like a cliff.
std::string sparkline(const Trend& trend) {
    constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    std::vector<double> changes;
    for (const Result& result : trend) {
        if (result.speed) {
            changes.push_back(result.speed->estimate.change_percent);
        }
    }
    if (changes.size() < 2) {
        return {};
    }
    const auto [lowest, highest] = std::ranges::minmax(changes);
    const double span = std::max(highest - lowest, 2 * trend.back().delta_percent);
    std::string line;
    for (const double change : changes) {
        line += bars.at(std::clamp(std::lround(3.5 + 7 * (change - (lowest + highest) / 2) / span), 0L, 7L));
    }
    return line;
}

Table trend_table(const Trend& trend) {
    Table table{.columns = {{"run", Align::right},
                            {"started (UTC)"},
                            {"base"},
                            {"patch"},
                            {"base → patch", Align::right},
                            {"change", Align::right},
                            {"verdict"}}};
    for (const Result& result : trend) {
        const Test test{.benchmark = result.unit == "seconds" ? result.test : ""};
        const std::optional<Speed>& speed = result.speed;
        table.rows.push_back(
            {std::to_string(result.run),
             minute_of(result.started),
             {short_commit(result.commits.base), Tone::code},
             {short_commit(result.commits.patch), Tone::code},
             speed ? figure_text(speed->figures.base, test) + " → " + figure_text(speed->figures.patch, test)
                   : "",
             speed ? estimate_text(speed->estimate) : "",
             result_verdict(result)});
    }
    return table;
}

Json cell_json(const Result& cell) {
    const std::optional<Speed>& speed = cell.speed;
    const std::optional<Interval> interval = speed ? speed->estimate.interval : std::nullopt;
    return {{"id", cell.cell},
            {"arm", cell.arms.patch},
            {"base_arm", cell.arms.base},
            {"commit", or_null(cell.commits.patch)},
            {"base_commit", or_null(cell.commits.base)},
            {"model", or_null(cell.model)},
            {"test", cell.test},
            {"gpu", cell.gpu},
            {"devices", or_null(cell.devices)},
            {"tensor_split", or_null(cell.tensor_split)},
            {"status", name_of(cell.status)},
            {"verdict", speed ? Json(name_of(speed->verdict)) : Json()},
            {"patch_verdict", name_of(cell.patch_verdict)},
            {"below_delta", speed ? Json(speed->below_delta) : Json()},
            {"unit", cell.unit},
            {"base", speed ? Json(speed->figures.base) : Json()},
            {"patch", speed ? Json(speed->figures.patch) : Json()},
            {"change_percent", speed ? Json(speed->estimate.change_percent) : Json()},
            {"interval_percent", interval ? Json{interval->low_percent, interval->high_percent} : Json()},
            {"blocks", cell.rounds}};
}

} // namespace

Document run_list(std::span<const Result> results) {
    Table table{.columns = {{"run", Align::right},
                            {"started (UTC)"},
                            {"GPU"},
                            {"title"},
                            {"base"},
                            {"patch"},
                            {"change"},
                            {"verdict"}}};
    for (const Cells run : by_run(results)) {
        for (const std::vector<Result>& cells : by_patch(run)) {
            const Result& first = cells.front();
            table.rows.push_back({std::to_string(first.run),
                                  minute_of(first.started),
                                  first_of(cells, std::mem_fn(&Result::gpu)),
                                  shortened(first.title, 32),
                                  {shortened(first.arms.base, 32), Tone::code},
                                  {shortened(first.arms.patch, 32), Tone::code},
                                  changes_of(cells),
                                  patch_verdict(first)});
        }
    }
    return {table};
}

Document trend_tables(std::span<const Result> results) {
    Document document;
    const std::vector<Trend> trends = trends_of(results);
    for (const Trend& trend : trends) {
        document.emplace_back(
            Heading{trend_title(trend, trends) + ", " + trend.back().gpu, sparkline(trend)});
        document.emplace_back(trend_table(trend));
    }
    return document;
}

Json history_json(std::span<const Result> results) {
    Json runs = Json::array();
    for (const Cells cells : by_run(results)) {
        const Result& first = cells.front();
        Json run{{"run", first.run},
                 {"started", first.started},
                 {"title", or_null(first.title)},
                 {"host", or_null(first.host)},
                 {"verdict", name_of(first.run_verdict)},
                 {"finished", first.finished},
                 {"cells", Json::array()}};
        std::ranges::transform(cells, std::back_inserter(run["cells"]), cell_json);
        runs.push_back(std::move(run));
    }
    return {{"runs", std::move(runs)}};
}

} // namespace fuselab::bench
