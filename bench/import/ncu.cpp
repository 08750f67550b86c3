#include "bench/import/profiled_name.hpp"
#include "bench/import/readers.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

namespace fuselab::bench::imported {
namespace {

/// Empty for a metric other than the duration, and for "n/a".
std::optional<double> duration_in(const Record& record) {
    static const std::map<std::string, double> units = {
        {"ns", 1e-9},      {"us", 1e-6},      {"ms", 1e-3},      {"s", 1},
        {"nsecond", 1e-9}, {"usecond", 1e-6}, {"msecond", 1e-3}, {"second", 1}};
    const std::string metric = key_of(record.text({"metricname"}));
    if (metric != "duration" && metric != "gputimedurationsum") {
        return std::nullopt;
    }
    const std::optional<double> value = parse_number(record.text({"metricvalue"}), record.mark);
    if (!value || !std::isfinite(*value)) {
        return std::nullopt;
    }
    const std::string unit = record.text({"metricunit"});
    if (!units.contains(lower_case(unit))) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the duration is in '{}', not ns, us, ms or s", excerpt(unit)));
    }
    return *value * units.at(lower_case(unit));
}

} // namespace

void read_ncu(const Table& table, Results& results) {
    std::map<std::string, std::size_t> places;
    std::set<std::string> launches; // each has a row for each metric
    std::set<std::string> timed;
    for_each_record(table, [&](const Record& record) {
        const std::string name = record.text({"kernelname"});
        const std::string launch = record.text({"id"});
        if (name.empty() || launch.empty()) {
            results.warnings.push_back(at_line(record.line, "the row names no launch, and is left out"));
            return;
        }
        const auto [place, is_new] = places.try_emplace(name, results.kernels.size());
        if (is_new) {
            results.kernels.push_back({record.line, function_name(name), name});
        }
        KernelRow& kernel = results.kernels[place->second];
        kernel.count += launches.insert(launch).second ? 1 : 0;
        if (const std::optional<double> seconds = duration_in(record);
            seconds && timed.insert(launch).second) {
            kernel.seconds = kernel.seconds.value_or(0) + *seconds;
        }
    });
    if (places.empty()) {
        results.warnings.push_back(at_line(table.line, "the profile lists no kernels"));
    }
}

} // namespace fuselab::bench::imported
