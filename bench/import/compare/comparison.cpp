#include "bench/import/compare/comparison.hpp"

#include "bench/core/kernel_name.hpp"
#include "bench/import/compare/unpaired.hpp"
#include "bench/import/speed_row.hpp"
#include "engine/base/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench::compare {
namespace {

constexpr double alpha = 0.05; // for all rows together

void refuse_other_kinds(const Both<imported::Results>& files) {
    const auto both_have = [&](auto rows) {
        return !(files.base.*rows).empty() && !(files.patch.*rows).empty();
    };
    const auto is_empty = [](const imported::Results& file) {
        return file.speeds.empty() && file.benchmarks.empty() && file.kernels.empty() && !file.operators &&
               file.perplexities.empty();
    };
    if (!both_have(&imported::Results::speeds) && !both_have(&imported::Results::benchmarks) &&
        !both_have(&imported::Results::kernels) && !is_empty(files.base) && !is_empty(files.patch)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} cannot be compared with {}", fmt::join(files.base.kinds, " and "),
                                fmt::join(files.patch.kinds, " and ")),
                    "give two files of llama-bench, of Google Benchmark, or of a profiler");
    }
}

std::vector<Measurement> chosen_part(std::vector<Measurement> measurements, std::optional<int> part,
                                     Side side) {
    if (part) {
        const int parts =
            measurements.empty() ? 0 : std::ranges::max(measurements, {}, &Measurement::part).part;
        if (*part > parts) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("--{}-part is {}, but that file has {}", name_of(side), *part, parts));
        }
        std::erase_if(measurements,
                      [&](const Measurement& measurement) { return measurement.part != *part; });
    }
    return measurements;
}

std::set<std::string> ignored_conditions(const Both<std::vector<Measurement>>& files,
                                         const std::vector<std::string>& typed) {
    std::set<std::string> known;
    for (const Side side : both_sides) {
        for (const Measurement& measurement : files[side]) {
            for (const auto& [name, value] : measurement.conditions) {
                known.insert(name);
            }
        }
    }
    std::erase_if(known, is_binding);
    std::set<std::string> ignored;
    for (const std::string& written : typed) {
        if (!known.contains(imported::setting_name(written))) {
            throw unknown_name("setting to ignore", written, std::vector(known.begin(), known.end()));
        }
        ignored.insert(imported::setting_name(written));
    }
    return ignored;
}

/// A sweep has many rows, and each kind of trouble is told once.
class Warnings {
public:
    void look_at(const Both<Measurement>& pair) {
        for (const Side side : both_sides) {
            const Measurement& own = pair[side];
            const std::string place = fmt::format("{} file, line {} ({})", name_of(side), own.line, own.test);
            if (const std::optional<std::string> word = unsteadiness(own)) {
                lines_.push_back(fmt::format("{}: {}", place, *word));
            } else if (!own.deviation) {
                without_spread_[side].push_back(own.line);
            }
            for (const auto& [name, value] : own.conditions) {
                if (!pair[other(side)].conditions.contains(name)) {
                    one_sided_[side].insert(name);
                }
            }
        }
        const bool both_known = !pair.base.processor.empty() && !pair.patch.processor.empty();
        other_processor_ = other_processor_ || (both_known && pair.base.processor != pair.patch.processor);
    }

    void add_to(std::vector<std::string>& warnings) const {
        warnings.insert(warnings.end(), lines_.begin(), lines_.end());
        for (const Side side : both_sides) {
            if (!without_spread_[side].empty()) {
                warnings.push_back(fmt::format(
                    "{} file, line {}: no usable spread, so no interval; repeat the test more often",
                    name_of(side), fmt::join(without_spread_[side], ", ")));
            }
            if (!one_sided_[side].empty()) {
                warnings.push_back(
                    fmt::format("only the {} file states {}: in the other they are unknown, and may differ",
                                name_of(side), fmt::join(one_sided_[side], ", ")));
            }
        }
        if (other_processor_) {
            warnings.emplace_back("the files come from machines with different processors");
        }
    }

private:
    std::vector<std::string> lines_;
    Both<std::vector<int>> without_spread_;
    Both<std::set<std::string>> one_sided_;
    bool other_processor_ = false;
};

Verdict verdict_of(const Estimate& estimate) {
    if (estimate.interval && estimate.interval->low_percent > 0) {
        return Verdict::faster;
    }
    return estimate.interval && estimate.interval->high_percent < 0 ? Verdict::slower : Verdict::inconclusive;
}

std::optional<Both<LaunchCounts>> launches_of(const Both<imported::Results>& files) {
    Both<LaunchCounts> launches;
    for (const Side side : both_sides) {
        if (files[side].kernels.empty() || files[side].kernels_incomplete) {
            return std::nullopt;
        }
        for (const imported::KernelRow& kernel : files[side].kernels) {
            if (!kernel.is_copy) {
                launches[side][short_kernel_name(kernel.instance)] += kernel.count;
            }
        }
    }
    return launches;
}

} // namespace

Comparison compare_results(const Both<imported::Results>& files, const CompareOptions& options) {
    refuse_other_kinds(files);
    Comparison comparison;
    Both<std::vector<Measurement>> measurements;
    for (const Side side : both_sides) {
        measurements[side] = chosen_part(measurements_of(files[side]), options.parts[side], side);
        for (const std::string& warning : files[side].warnings) {
            comparison.warnings.push_back(fmt::format("{} file: {}", name_of(side), warning));
        }
    }
    Matching matching = match(measurements, ignored_conditions(measurements, options.ignored));
    comparison.unmatched = std::move(matching.unmatched);
    comparison.launches = launches_of(files);
    if (!matching.pairs.empty() || comparison.launches) {
        comparison.verdict = matching.pairs.empty() ? Verdict::passed : Verdict::inconclusive;
    }

    Warnings warnings;
    for (const Both<Measurement>& pair : matching.pairs) {
        const Estimate estimate = unpaired_estimate(pair, alpha / static_cast<double>(matching.pairs.size()));
        comparison.rows.push_back({pair, estimate, verdict_of(estimate)});
        comparison.verdict = std::min(comparison.verdict, comparison.rows.back().verdict);
        warnings.look_at(pair);
    }
    warnings.add_to(comparison.warnings);
    return comparison;
}

} // namespace fuselab::bench::compare
