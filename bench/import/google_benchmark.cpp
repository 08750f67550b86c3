#include "bench/import/readers.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <cmath>

namespace fuselab::bench::imported {
namespace {

double seconds_per(const std::string& unit) {
    static const std::map<std::string, double> units = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
    const auto found = units.find(unit);
    if (found == units.end()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("time_unit is '{}', not ns, us, ms or s", excerpt(unit)));
    }
    return found->second;
}

/// CSV and old JSON tell an aggregate only by the end of its name.
std::string aggregate_of(const Record& record) {
    if (record.find({"runtype"}) != nullptr) {
        return record.text({"aggregatename"});
    }
    for (const std::string aggregate : {"mean", "median", "stddev", "cv"}) {
        if (record.text({"name"}).ends_with("_" + aggregate)) {
            return aggregate;
        }
    }
    return {};
}

void read_row(const Record& record, int part, Results& results) {
    BenchmarkRow row{record.line, part, record.text({"name"}), record.text({"runname"}),
                     aggregate_of(record)};
    if (row.benchmark.empty()) {
        row.benchmark =
            row.name.substr(0, row.name.size() - (row.aggregate.empty() ? 0 : row.aggregate.size() + 1));
    }
    const std::optional<double> time = record.number({"realtime"});
    const bool failed = lower_case(record.text({"erroroccurred", "skipped"})) == "true";
    if (failed || !time || !std::isfinite(*time) || *time < 0) {
        const std::string reason = record.text({"errormessage", "skipmessage"});
        results.warnings.push_back(
            at_line(record.line, fmt::format("{} has no time{}, and is left out", excerpt(row.name),
                                             reason.empty() ? "" : " (" + excerpt(reason) + ")")));
        return;
    }
    row.real_time = *time;
    row.repetitions = record.count({"repetitions"});
    if (row.aggregate == "cv" || record.text({"aggregateunit"}) == "percentage") {
        row.unit = "ratio";
    } else {
        row.unit = lower_case(record.text({"timeunit"}));
        row.seconds = *time * seconds_per(row.unit);
        row.bytes_per_second = record.number({"bytespersecond"});
    }
    results.benchmarks.push_back(std::move(row));
}

} // namespace

void read_google_benchmark(std::span<const Table> tables, Results& results) {
    int part = 0;
    for (const Table& table : tables) {
        if (table.subject == Subject::google_benchmark) {
            ++part;
            for_each_record(table, [&](const Record& record) { read_row(record, part, results); });
        }
    }
}

} // namespace fuselab::bench::imported
