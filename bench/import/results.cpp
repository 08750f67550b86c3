#include "bench/import/results.hpp"

#include "bench/core/encoding.hpp"
#include "bench/core/kernel_name.hpp"
#include "bench/core/limits.hpp"
#include "bench/import/readers.hpp"
#include "bench/import/record.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench::imported {
namespace {

void refuse_binary_files(std::string_view bytes) {
    struct Binary {
        std::string_view magic, what, remedy;
    };
    constexpr std::array<Binary, 4> binaries = {{
        {"PK\x03\x04", "a zip file or a spreadsheet", "save the table as CSV"},
        {"\x1F\x8B", "compressed with gzip", "unpack it first"},
        {"SQLite format 3", "an SQLite database",
         "give the output of `sqlite3 FILE .dump`, or of `nsys stats`"},
        {"NVIDIA Tegra Profiler Report", "an nsys recording", "give the output of `nsys stats FILE`"},
    }};
    for (const Binary& binary : binaries) {
        if (bytes.starts_with(binary.magic)) {
            throw Error(ErrorKind::bad_input, fmt::format("the file is {}", binary.what),
                        std::string(binary.remedy));
        }
    }
}

std::vector<std::string_view> bearable_lines(std::string_view text) {
    require_at_most(std::ranges::count(text, '\n'), ImportLimits::lines, "the file", "lines");
    std::vector<std::string_view> lines = split(text, "\n");
    const auto longest = std::ranges::max_element(lines, {}, &std::string_view::size);
    require_at_most(longest->size(), ImportLimits::line_bytes,
                    fmt::format("line {}", longest - lines.begin() + 1), "bytes");
    return lines;
}

/// llama.cpp's logs hold stray bytes, and consoles garble "±". Any other in a value leaves it in doubt.
void refuse_stray_bytes(const Record& record) {
    for (const Field& field : record.fields) {
        if (contains(replaced(field.value, " \uFFFD ", ""), "\uFFFD")) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not UTF-8 text", excerpt(field.value)),
                        "save the file as UTF-8");
        }
    }
}

void add_kind(Results& results, const std::string& kind) {
    if (std::ranges::find(results.kinds, kind) == results.kinds.end()) {
        results.kinds.push_back(kind);
    }
}

void read_operators(std::string_view text, Results& results) {
    results.operators = read_operator_log(text);
    if (!results.operators) {
        return;
    }
    add_kind(results, "test-backend-ops");
    const OperatorLog& log = *results.operators;
    if (!log.crash.empty()) {
        results.warnings.push_back(
            fmt::format("test-backend-ops crashed{}: {}",
                        log.cases.empty() ? "" : "; its last case is " + log.cases.back().name(), log.crash));
    } else if (!log.finished) {
        results.warnings.emplace_back("the test-backend-ops log ends before its summary");
    }
    const std::size_t untimed = results.benchmarks.size();
    for (const OperatorCase& entry : log.cases) {
        if (entry.microseconds > 0 && std::isfinite(*entry.microseconds)) {
            results.benchmarks.push_back({.line = entry.line,
                                          .part = entry.start,
                                          .name = entry.name(),
                                          .benchmark = entry.name(),
                                          .real_time = *entry.microseconds,
                                          .unit = "us",
                                          .seconds = *entry.microseconds * 1e-6,
                                          .device = entry.backend});
        }
    }
    if (log.outcome() == OperatorOutcome::not_run && results.benchmarks.size() == untimed) {
        results.warnings.emplace_back("test-backend-ops tested no case, so its OK is no pass");
    }
}

void read_perplexities(std::string_view text, Results& results) {
    results.perplexities = read_perplexity_log(text);
    for (const PerplexityRun& run : results.perplexities) {
        add_kind(results, run.mean_kld ? "llama-perplexity-kld" : "llama-perplexity");
        if (run.failed()) {
            results.warnings.push_back(
                at_line(run.line, "llama-perplexity gave NaN or infinity: the output is wrong"));
        } else if (!run.finished()) {
            results.warnings.push_back(at_line(run.line, "llama-perplexity gave no final estimate" +
                                                             (run.error.empty() ? "" : ": " + run.error)));
        }
    }
}

/// Other programs print the same timing lines beside their own results.
void read_logged_timings(std::span<const std::string_view> lines, Results& results) {
    if (results.kinds.empty()) {
        read_timing_lines(lines, results);
        if (!results.speeds.empty()) {
            add_kind(results, "llama-timings");
        }
    }
    const std::size_t kernels = results.kernels.size();
    read_vulkan_timings(lines, results);
    if (results.kernels.size() > kernels) {
        add_kind(results, "vulkan-timings");
    }
}

void warn_of_notices(Results& results) {
    const auto warn_of = [&](NoticeKind kind, const std::string& meaning) {
        const auto first = std::ranges::find(results.notices, kind, &Notice::kind);
        if (first != results.notices.end()) {
            results.warnings.push_back(at_line(first->line, meaning + first->text));
        }
    };
    if (!results.operators || results.operators->crash.empty()) {
        warn_of(NoticeKind::crash, "the program crashed: ");
    }
    warn_of(NoticeKind::slow_build, "the speeds are not those of a release build: ");
}

/// Rows with no header above them, or a header that has lost the column that tells its kind.
Error unknown_form(std::string_view text) {
    const std::string key = key_of(text);
    if (trimmed(text).empty()) {
        return {ErrorKind::bad_input, "the file is empty"};
    }
    if (contains(key, "totaltime") || contains(key, "totalduration")) {
        return {ErrorKind::bad_input, "no table has a header that names its kernels",
                "a profile needs the column 'Name', and 'Instances' or 'Calls'"};
    }
    if (contains(key, "buildcommit") || contains(text, "|")) {
        return {ErrorKind::bad_input, "no table has a header that names its results",
                "llama-bench's need the columns 'test' and 't/s', or 'avg_ts'"};
    }
    return {
        ErrorKind::bad_input,
        "no results of llama.cpp's programs, Google Benchmark, nsys, ncu, unitrace or rocprofv3 were found",
        "a table needs its header line"};
}

} // namespace

std::string KernelRow::short_name() const {
    return is_copy || is_operation ? name : short_kernel_name(instance);
}

int next_part(const Results& results) {
    return results.speeds.empty() ? 1 : results.speeds.back().part + 1;
}

void for_each_record(const Table& table, const std::function<void(const Record&)>& read) {
    for (const Record& record : table.records) {
        try {
            refuse_stray_bytes(record);
            read(record);
        } catch (const Error& error) {
            throw error.within(fmt::format("line {}", record.line));
        }
    }
}

Results read_results(std::string_view bytes) {
    refuse_binary_files(bytes);
    const std::string text = plain_text(bytes);
    const std::vector<std::string_view> lines = bearable_lines(text);
    Scan scan;
    scan_tables(lines, scan);
    scan_json(text, scan);
    scan_sql(text, scan);
    require_at_most(scan.tables.size() + scan.other_tables.size(), ImportLimits::rows, "the file", "tables");
    std::ranges::sort(scan.tables, {}, &Table::line);

    Results results;
    results.warnings = scan.warnings;
    read_llama_bench(scan.tables, lines, results);
    read_google_benchmark(scan.tables, results);
    read_kernel_summaries(scan.tables, results);
    for (const Table& table : scan.tables) {
        add_kind(results, kind_of(table));
        if (table.subject == Subject::side_by_side) {
            read_side_by_side(table, results);
        } else if (table.subject == Subject::batched_bench || table.subject == Subject::sweep_bench) {
            read_batched_bench(table, lines, results);
        } else if (table.subject == Subject::ncu_launches) {
            read_ncu(table, results);
        }
    }
    read_operators(text, results);
    read_perplexities(text, results);
    read_logged_timings(lines, results);
    std::ranges::stable_sort(results.speeds, {}, &SpeedRow::line);
    for (const int line : scan.other_tables) {
        results.warnings.push_back(at_line(line, "a table with other columns starts here, and is left out"));
    }
    results.notices = read_notices(lines);
    warn_of_notices(results);

    const bool has_rows = !results.speeds.empty() || !results.benchmarks.empty() || !results.kernels.empty();
    if (!has_rows && !scan.warnings.empty() && (scan.damaged || results.kinds.empty())) {
        throw Error(ErrorKind::bad_input, "no row can be read: " + scan.warnings.front());
    }
    if (results.kinds.empty()) {
        throw unknown_form(text);
    }
    return results;
}

} // namespace fuselab::bench::imported
