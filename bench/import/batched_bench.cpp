#include "bench/import/readers.hpp"
#include "bench/import/speed_row.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselab::bench::imported {
namespace {

using NamedValues = std::map<std::string, std::string>;

/// Forks add measured fields to these tools' records, so a setting is known by its name.
void add_if_setting(const Field& field, NamedValues& settings) {
    const std::string name = setting_name(field.name);
    if (name != "n_kv" &&
        (name.starts_with("n_") || name.starts_with("is_") || name.starts_with("flash_attn"))) {
        settings[name] = field.value;
    }
}

/// "main: n_kv_max = 6144, n_batch = 2048, ...", a little above the header.
NamedValues settings_above(const Table& table, std::span<const std::string_view> lines) {
    constexpr int farthest = 4;
    NamedValues settings;
    for (int line = table.line - 1; line > 0 && line >= table.line - farthest && settings.empty(); --line) {
        const std::string_view text = lines[line - 1].substr(0, 1000);
        const std::size_t start = std::min(text.find("n_kv_max = "), text.size());
        for (const std::string_view item : split(text.substr(start), ", ")) {
            if (const std::vector<std::string_view> sides = split(item, "="); sides.size() == 2) {
                add_if_setting({sides[0], sides[1]}, settings);
            }
        }
    }
    return settings;
}

/// A row for the prompt and one for decoding. batched-bench decodes behind its prompt, and sweep-bench does
/// both at the depth N_KV.
std::vector<SpeedRow> phases_of(const Record& record, NamedValues settings,
                                std::vector<std::string>& warnings) {
    const std::optional<std::int64_t> prompt = record.count({"pp"});
    const std::optional<std::int64_t> generate = record.count({"tg"});
    const std::optional<std::int64_t> sequences = record.count({"b", "pl"});
    const std::optional<std::int64_t> depth = sequences ? 0 : record.count({"nkv"});
    if (!prompt || !generate || !depth) {
        throw Error(ErrorKind::bad_input, "the row needs PP and TG, and B or N_KV");
    }
    for (const Field& field : record.fields) {
        add_if_setting(field, settings);
    }
    if (sequences) {
        settings["sequences"] = std::to_string(*sequences);
    }
    std::vector<SpeedRow> rows;
    const auto add = [&](Workload work, std::optional<double> rate) {
        const std::string test = test_name({work.prompt, work.generate});
        if (rate > 0 && std::isfinite(*rate) && !test.empty()) {
            rows.push_back({.line = record.line,
                            .test = test,
                            .work = work,
                            .tokens_per_second = *rate,
                            .settings = settings});
        } else if (!test.empty()) {
            warnings.push_back(at_line(record.line, test + " has no speed, so it is left out"));
        }
    };
    add({*prompt, 0, *depth}, record.number({"sppts", "speedpp"}));
    add({0, *generate, sequences ? *prompt : *depth}, record.number({"stgts", "speedtg"}));
    return rows;
}

} // namespace

void read_batched_bench(const Table& table, std::span<const std::string_view> lines, Results& results) {
    if (table.records.empty()) {
        results.warnings.push_back(at_line(table.line, "the table has no rows"));
    }
    const NamedValues settings = settings_above(table, lines);
    int part = next_part(results);
    std::set<std::string> seen; // JSONL has no header, so a test that comes again is the next start
    for_each_record(table, [&](const Record& record) {
        std::vector<SpeedRow> rows = phases_of(record, settings, results.warnings);
        if (!rows.empty() && table.syntax == Syntax::jsonl) {
            const std::string tests =
                fmt::format("{} {} {}", test_name(rows.front().work), rows.back().test, rows.back().settings);
            if (!seen.insert(tests).second) {
                seen = {tests};
                ++part;
            }
        }
        for (SpeedRow& row : rows) {
            row.part = part;
            results.speeds.push_back(std::move(row));
        }
    });
}

} // namespace fuselab::bench::imported
