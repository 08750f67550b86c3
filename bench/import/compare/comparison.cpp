#include "bench/import/compare/comparison.hpp"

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
        !both_have(&imported::Results::kernels) && !both_have(&imported::Results::perplexities) &&
        !(files.base.operators && files.patch.operators) && !is_empty(files.base) && !is_empty(files.patch)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} cannot be compared with {}", fmt::join(files.base.kinds, " and "),
                                fmt::join(files.patch.kinds, " and ")),
                    "give two files of one kind");
    }
}

/// The first and the last line that has a result, for each part. Each run of llama-perplexity is one.
std::map<int, std::pair<int, int>> lines_of_parts(const imported::Results& file) {
    std::map<int, std::pair<int, int>> parts;
    const auto add = [&](int part, int line) {
        parts.try_emplace(part, line, line).first->second.second = line;
    };
    for (const imported::SpeedRow& row : file.speeds) {
        add(row.part, row.line);
    }
    for (const imported::BenchmarkRow& row : file.benchmarks) {
        add(row.part, row.line);
    }
    if (parts.empty()) {
        for (const imported::PerplexityRun& run : file.perplexities) {
            add(static_cast<int>(parts.size()) + 1, run.line);
        }
    }
    return parts;
}

/// A build's warnings come before its results, and its crash after them.
imported::Results chosen_part(imported::Results file, int part, Side side) {
    const std::map<int, std::pair<int, int>> parts = lines_of_parts(file);
    if (!parts.contains(part)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("--{}-part is {}, but that file has {}", name_of(side), part, parts.size()));
    }
    if (file.speeds.empty() && file.benchmarks.empty()) {
        file.perplexities = {file.perplexities.at(part - 1)};
    }
    std::erase_if(file.speeds, [&](const imported::SpeedRow& row) { return row.part != part; });
    std::erase_if(file.benchmarks, [&](const imported::BenchmarkRow& row) { return row.part != part; });
    std::erase_if(file.notices, [&](const imported::Notice& notice) {
        if (notice.kind == imported::NoticeKind::crash) {
            return notice.line < parts.at(part).first ||
                   (parts.contains(part + 1) && notice.line > parts.at(part + 1).first);
        }
        return notice.line > parts.at(part).second ||
               (parts.contains(part - 1) && notice.line < parts.at(part - 1).second);
    });
    return file;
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
                launches[side][kernel.short_name()] += kernel.count;
            }
        }
    }
    return launches;
}

std::vector<Finding> findings_of_checks(const Both<imported::Results>& files) {
    std::vector<Finding> findings;
    if (files.base.operators && files.patch.operators) {
        findings = operator_findings(*files.base.operators, *files.patch.operators);
    }
    if (!files.base.perplexities.empty() && !files.patch.perplexities.empty()) {
        std::ranges::copy(perplexity_findings({files.base.perplexities, files.patch.perplexities}),
                          std::back_inserter(findings));
    }
    return findings;
}

/// A gain is the patch's verdict only if no other test may hide a loss.
void doubt_a_partial_gain(Comparison& comparison) {
    constexpr double leaning_percent = -1;
    if (std::ranges::count(comparison.rows, Verdict::faster, &ComparedRow::verdict) == 0) {
        return;
    }
    const auto leaning = std::ranges::find_if(comparison.rows, [](const ComparedRow& row) {
        return row.verdict == Verdict::inconclusive && row.estimate.change_percent < leaning_percent;
    });
    if (leaning != comparison.rows.end()) {
        comparison.findings.push_back({Verdict::inconclusive, leaning->pair.base.test, "may be slower"});
    }
    const auto lacking = std::ranges::find_if(comparison.unmatched,
                                              [](const Unmatched& row) { return row.side == Side::base; });
    if (lacking != comparison.unmatched.end()) {
        comparison.findings.push_back(
            {Verdict::inconclusive, lacking->measurement.test, "the patch's file has no speed for it"});
    }
}

/// Unlike a run's precedence, this puts a doubt before a pass.
std::pair<bool, Verdict> rank_of(const Finding& finding) {
    return {finding.verdict == Verdict::passed, finding.verdict};
}

Verdict overall_verdict(const Comparison& comparison, bool has_checks) {
    const Verdict found = comparison.findings.empty() ? Verdict::passed : comparison.findings.front().verdict;
    if (found == Verdict::wrong || found == Verdict::broken) {
        return found;
    }
    if (!comparison.rows.empty()) {
        const Verdict speed = std::ranges::min(comparison.rows, {}, &ComparedRow::verdict).verdict;
        return speed == Verdict::faster && found == Verdict::inconclusive ? found : speed;
    }
    return comparison.launches || has_checks ? found : Verdict::not_measured;
}

} // namespace

Comparison compare_results(Both<imported::Results> files, const CompareOptions& options) {
    refuse_other_kinds(files);
    Comparison comparison;
    Both<std::vector<Measurement>> measurements;
    bool has_slow_build = false;
    for (const Side side : both_sides) {
        if (options.parts[side]) {
            files[side] = chosen_part(std::move(files[side]), *options.parts[side], side);
        }
        measurements[side] = with_starts_pooled(measurements_of(files[side]), options.pool);
        has_slow_build =
            has_slow_build || std::ranges::count(files[side].notices, imported::NoticeKind::slow_build,
                                                 &imported::Notice::kind) > 0;
        for (const std::string& warning : files[side].warnings) {
            comparison.warnings.push_back(fmt::format("{} file: {}", name_of(side), warning));
        }
    }
    Matching matching = match(measurements, ignored_conditions(measurements, options.ignored));
    comparison.unmatched = std::move(matching.unmatched);
    comparison.launches = launches_of(files);

    Warnings warnings;
    for (const Both<Measurement>& pair : matching.pairs) {
        const Estimate estimate = unpaired_estimate(pair, alpha / static_cast<double>(matching.pairs.size()));
        comparison.rows.push_back(
            {pair, estimate, has_slow_build ? Verdict::inconclusive : verdict_of(estimate)});
        warnings.look_at(pair);
    }
    warnings.add_to(comparison.warnings);

    comparison.findings = notice_findings({files.base.notices, files.patch.notices});
    const std::vector<Finding> checks = findings_of_checks(files);
    comparison.findings.insert(comparison.findings.end(), checks.begin(), checks.end());
    doubt_a_partial_gain(comparison);
    std::ranges::stable_sort(comparison.findings, {}, rank_of);
    comparison.verdict = overall_verdict(comparison, !checks.empty());
    return comparison;
}

Both<std::optional<int>> parts_within(const imported::Results& file, const Both<std::optional<int>>& chosen) {
    if (chosen.base && chosen.patch) {
        return chosen;
    }
    const std::size_t parts = lines_of_parts(file).size();
    if (parts != 2) {
        throw Error(
            ErrorKind::bad_input,
            fmt::format("the file has {} part{}, not one for each side", parts, parts == 1 ? "" : "s"),
            parts > 2 ? "choose with --base-part and --patch-part" : "give the patch's file too");
    }
    const bool is_reversed = chosen.base == 2 || chosen.patch == 1;
    return {chosen.base.value_or(is_reversed ? 2 : 1), chosen.patch.value_or(is_reversed ? 1 : 2)};
}

} // namespace fuselab::bench::compare
