#include "bench/report/file_comparison.hpp"

#include "bench/core/launch_changes.hpp"
#include "bench/core/run.hpp"
#include "bench/import/compare/unpaired.hpp"
#include "bench/report/imported.hpp"
#include "bench/report/json_values.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using compare::ComparedRow;
using compare::Comparison;
using compare::Measurement;
using compare::Unit;

std::string caveat(const Comparison& comparison) {
    const auto is_unbounded = [](const ComparedRow& row) { return !row.estimate.interval; };
    return "These files are unpaired, which is weaker evidence: clocks, heat and load may have differed "
           "between them. " +
           (std::ranges::any_of(comparison.rows, is_unbounded)
                ? fmt::format("An unknown interval needs {} starts of the program in each file, taken in "
                              "turn, or `fuselab run`.",
                              compare::telling_starts)
                : "To resolve less, use `fuselab run`.");
}

Text verdict_text(Verdict verdict) {
    const Tone tone = exit_status(verdict) == 1                                  ? Tone::bad
                      : verdict == Verdict::faster || verdict == Verdict::passed ? Tone::good
                                                                                 : Tone::caution;
    return {std::string(name_of(verdict)), tone};
}

std::string mean_text(const Measurement& measurement) {
    return measurement.unit == Unit::seconds ? duration_text(measurement.mean)
                                             : fmt::format("{:.2f} t/s", measurement.mean);
}

/// The conditions of both rows, but for the model's: "0->1" for one that differs.
std::map<std::string, std::string> settings_of(const Both<Measurement>& pair) {
    std::map<std::string, std::string> settings = pair.base.conditions;
    for (const auto& [name, value] : pair.patch.conditions) {
        std::string& shown = settings[name];
        shown = shown.empty() || shown == value ? value : shown + "->" + value;
    }
    std::erase_if(settings, [](const auto& setting) { return compare::is_binding(setting.first); });
    return settings;
}

std::string starts_text(const Both<Measurement>& pair) {
    const bool is_single = pair.base.starts.size() == 1 && pair.patch.starts.size() == 1;
    return is_single ? "" : fmt::format("{}, {}", pair.base.starts.size(), pair.patch.starts.size());
}

Table findings_table(const std::vector<compare::Finding>& findings) {
    Table table{{{}, {}, {}}};
    for (const auto& [verdict, subject, text] : findings) {
        table.rows.push_back({verdict_text(verdict), {subject, Tone::code}, text});
    }
    return table;
}

Table timing_table(const std::vector<ComparedRow>& rows) {
    std::vector<std::map<std::string, std::string>> settings;
    settings.reserve(rows.size());
    for (const ComparedRow& row : rows) {
        settings.push_back(settings_of(row.pair));
    }
    const std::vector<std::string> differences = distinguishing(settings);
    Table table{{{"model"},
                 {"settings"},
                 {"test"},
                 {"starts", Align::right},
                 {"base", Align::right},
                 {"patch", Align::right},
                 {"change", Align::right},
                 {"interval"},
                 {"verdict"}}};
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const auto& [pair, estimate, verdict] = rows[index];
        const std::optional<Interval>& interval = estimate.interval;
        table.rows.push_back(
            {pair.base.model, differences[index], pair.base.test, starts_text(pair), mean_text(pair.base),
             mean_text(pair.patch), fmt::format("{:+.2f}%", estimate.change_percent),
             interval ? fmt::format("[{:+.2f}, {:+.2f}]", interval->low_percent, interval->high_percent)
                      : "unknown",
             verdict_text(verdict)});
    }
    return table;
}

void add_launches(Document& document, const Both<LaunchCounts>& launches) {
    const std::vector<KernelChange> changes = changed_kernels(launches.base, launches.patch);
    document.emplace_back(Heading{{"Launches", Tone::strong},
                                  fmt::format("{} -> {} in all{}", total_launches(launches.base),
                                              total_launches(launches.patch),
                                              changes.empty() ? "; no kernel's count changed" : "")});
    Table table{{{"base", Align::right}, {"patch", Align::right}, {"change", Align::right}, {"kernel"}}};
    for (const KernelChange& change : changes) {
        table.rows.push_back({std::to_string(change.base),
                              std::to_string(change.patch),
                              fmt::format("{:+}", change.gain()),
                              {change.kernel, Tone::code}});
    }
    if (!changes.empty()) {
        document.emplace_back(table);
    }
    document.emplace_back(
        Paragraph{{{"Counts are of whole profiles, so they compare only if both did the same work. nsys "
                    "misses the kernels of CUDA graphs without --cuda-graph-trace=node.",
                    Tone::faint}}});
}

Json json_of(const ComparedRow& row) {
    const std::optional<Interval>& interval = row.estimate.interval;
    return {{"model", row.pair.base.model.empty() ? Json() : Json(row.pair.base.model)},
            {"test", row.pair.base.test},
            {"settings", settings_of(row.pair)},
            {"verdict", name_of(row.verdict)},
            {"unit", row.pair.base.unit == Unit::seconds ? "seconds" : "tokens/s"},
            {"base", row.pair.base.mean},
            {"patch", row.pair.patch.mean},
            {"change_percent", row.estimate.change_percent},
            {"interval_percent", interval ? Json{interval->low_percent, interval->high_percent} : Json()},
            {"base_starts", row.pair.base.starts.size()},
            {"patch_starts", row.pair.patch.starts.size()},
            {"base_line", row.pair.base.line},
            {"patch_line", row.pair.patch.line}};
}

} // namespace

Document document_of(const Comparison& comparison) {
    const auto count = [&](Verdict verdict) {
        return std::ranges::count(comparison.rows, verdict, &ComparedRow::verdict);
    };
    Document document;
    if (!comparison.rows.empty()) {
        document.emplace_back(
            Heading{verdict_text(comparison.verdict),
                    fmt::format("unpaired; {} faster, {} slower, {} inconclusive", count(Verdict::faster),
                                count(Verdict::slower), count(Verdict::inconclusive))});
    } else if (!comparison.launches || !comparison.findings.empty()) {
        const bool is_empty = comparison.verdict == Verdict::not_measured;
        document.emplace_back(Heading{verdict_text(comparison.verdict),
                                      is_empty ? "the files have nothing that can be compared" : ""});
    }
    if (!comparison.findings.empty()) {
        document.emplace_back(findings_table(comparison.findings));
    }
    if (!comparison.rows.empty()) {
        document.emplace_back(timing_table(comparison.rows));
        document.emplace_back(Paragraph{{caveat(comparison)}});
    }
    if (comparison.launches) {
        add_launches(document, *comparison.launches);
    }
    if (!comparison.unmatched.empty()) {
        Table table{{{"file"}, {"line", Align::right}, {"test"}, {"why"}}};
        for (const auto& [side, measurement, reason] : comparison.unmatched) {
            table.rows.push_back(
                {std::string(name_of(side)), std::to_string(measurement.line), measurement.test, reason});
        }
        document.emplace_back(Heading{{"Not compared", Tone::strong}});
        document.emplace_back(table);
    }
    return document;
}

Json json_of(const Comparison& comparison) {
    Json json = {{"verdict", name_of(comparison.verdict)},
                 {"paired", false},
                 {"evidence", caveat(comparison)},
                 {"warnings", comparison.warnings},
                 {"findings", Json::array()},
                 {"cells", Json::array()},
                 {"unmatched", Json::array()},
                 {"launches", nullptr}};
    for (const auto& [verdict, subject, text] : comparison.findings) {
        json["findings"].push_back({{"verdict", name_of(verdict)}, {"subject", subject}, {"text", text}});
    }
    for (const ComparedRow& row : comparison.rows) {
        json["cells"].push_back(json_of(row));
    }
    for (const auto& [side, measurement, reason] : comparison.unmatched) {
        json["unmatched"].push_back({{"file", name_of(side)},
                                     {"line", measurement.line},
                                     {"test", measurement.test},
                                     {"reason", reason}});
    }
    if (comparison.launches) {
        json["launches"] = {{"base", comparison.launches->base}, {"patch", comparison.launches->patch}};
    }
    return json;
}

} // namespace fuselab::bench
