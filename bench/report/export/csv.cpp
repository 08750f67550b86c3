#include "bench/report/export/csv.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace fuselab::bench {
namespace {

std::string number(double value) {
    return fmt::format("{:.9g}", value);
}

std::string truth(bool value) {
    return value ? "true" : "false";
}

constexpr std::string_view header = "run,cell,started,title,host,gpu,base_arm,patch_arm,base_commit,patch_"
                                    "commit,model,test,devices,tensor_split,"
                                    "settings,finished,run_verdict,status,rounds,unit,verdict,below_delta,"
                                    "base,patch,change_percent,low_percent,"
                                    "high_percent,patch_verdict";

std::array<std::string, 7> fields_of(const std::optional<Speed>& speed) {
    if (!speed) {
        return {};
    }
    const std::optional<Interval>& interval = speed->estimate.interval;
    return {std::string(name_of(speed->verdict)),
            truth(speed->below_delta),
            number(speed->figures.base),
            number(speed->figures.patch),
            number(speed->estimate.change_percent),
            interval ? number(interval->low_percent) : "",
            interval ? number(interval->high_percent) : ""};
}

std::string row_of(const Result& result) {
    std::array texts{result.started,   result.title,      result.host,         result.gpu,
                     result.arms.base, result.arms.patch, result.commits.base, result.commits.patch,
                     result.model,     result.test,       result.devices,      result.tensor_split,
                     result.settings};
    for (std::string& text : texts) {
        text = csv_field(text);
    }
    return fmt::format("{},{},{},{},{},{},{},{},{},{}\r\n", result.run, result.cell, fmt::join(texts, ","),
                       truth(result.finished), name_of(result.run_verdict), name_of(result.status),
                       result.rounds, result.unit, fmt::join(fields_of(result.speed), ","),
                       name_of(result.patch_verdict));
}

} // namespace

std::string csv_field(std::string_view text) {
    // Where a semicolon or a tab is the separator, a field starts after each, whatever quotes are around it.
    constexpr std::string_view field_ends = ";\t\r\n";
    constexpr std::string_view formula_starts = "=+-@";
    const bool is_ratio =
        text.find('/') != std::string::npos && text.find_first_not_of("0123456789./") == std::string::npos;
    std::string safe = is_ratio ? "'" : "";
    bool at_start = true;
    for (const char letter : text) {
        if (at_start && formula_starts.find(letter) != std::string_view::npos) {
            safe += '\'';
        }
        safe += letter;
        at_start = field_ends.find(letter) != std::string_view::npos ||
                   (at_start && (letter == ' ' || letter == '"'));
    }
    if (safe.find_first_of(",\";\t\r\n") == std::string::npos) {
        return safe;
    }
    std::string quoted(2 * safe.size() + 2, '\0');
    quoted.resize(csv_write(quoted.data(), quoted.size(), safe.data(), safe.size()));
    return quoted;
}

std::string to_csv(std::span<const Result> results) {
    std::string text = fmt::format("{}\r\n", header);
    for (const Result& result : results) {
        text += row_of(result);
    }
    return text;
}

} // namespace fuselab::bench
