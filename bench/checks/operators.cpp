#include "bench/checks/operators.hpp"

#include "bench/arms/drivers/arm_programs.hpp"
#include "bench/checks/launch_watch.hpp"
#include "bench/checks/operator_run.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using imported::CaseStatus;
using imported::OperatorCase;

constexpr int repeats = 3; // the program seeds its inputs anew each time
constexpr std::size_t most_repeated =
    64; // cases of one operator; a longer filter overflows its regular expressions
constexpr std::size_t most_on_a_line = 6; // operators in the summary

/// In the order in which they are told, the gravest first.
enum class Finding {
    crashed,
    newly_failing,
    newly_unsupported,
    flaky,
    failing_on_base_too,
    crashed_on_base_too,
    fixed,
    new_cases,
    missing
};

constexpr std::array<std::string_view, 9> names_of(Finding) {
    return {"crashed",
            "newly_failing",
            "newly_unsupported",
            "flaky",
            "failing_on_base_too",
            "crashed_on_base_too",
            "fixed",
            "new",
            "missing"};
}

CheckStatus status_of(Finding finding) {
    if (finding <= Finding::newly_unsupported) {
        return CheckStatus::failed;
    }
    if (finding == Finding::flaky) {
        return CheckStatus::flaky;
    }
    return finding <= Finding::crashed_on_base_too ? CheckStatus::preexisting : CheckStatus::passed;
}

std::optional<CaseStatus> status_in(const OperatorRun& run, const std::string& name) {
    const auto found = run.cases.find(name);
    return found == run.cases.end() ? std::nullopt : std::optional(found->second.status);
}

struct Record {
    int runs = 0;
    int failures = 0;

    void add(std::optional<CaseStatus> status) {
        const bool bad = status == CaseStatus::failed || status == CaseStatus::crashed;
        runs += bad || status == CaseStatus::ok ? 1 : 0;
        failures += bad ? 1 : 0;
    }

    [[nodiscard]] bool mostly_fails() const { return 2 * failures > runs; }
};

Finding classify_failure(const Both<Record>& record) {
    if (record.patch.mostly_fails() && record.base.failures == 0) {
        return Finding::newly_failing;
    }
    const bool both_always_fail =
        record.base.failures == record.base.runs && record.patch.failures == record.patch.runs;
    return both_always_fail ? Finding::failing_on_base_too : Finding::flaky;
}

/// With what the program said of it, which for a failure is its error.
std::string described(const OperatorCase& tested) {
    return tested.detail.empty() ? tested.name() : fmt::format("{} {}", tested.name(), tested.detail);
}

struct Score {
    std::int64_t passed = 0;
    std::int64_t tested = 0;
};

class OperatorComparison {
public:
    OperatorComparison(Both<const Arm*> arms, double silence_seconds, std::optional<CensusSource> tracer)
        : arms_(arms), silence_seconds_(silence_seconds), tracer_(tracer) {}

    /// Of the patch in all its first runs. Empty unless each was counted.
    [[nodiscard]] std::optional<LaunchCounts> launches() const {
        return tracer_ ? std::optional(launches_) : std::nullopt;
    }

    void add(const OperatorFilter& filter) {
        const Both<OperatorRun> runs{run_operator_tests(*arms_.base, filter, silence_seconds_),
                                     run_counted(filter)};
        std::map<std::string, std::vector<OperatorCase>> failing; // by operator
        const std::int64_t tested_before = tested_;
        for (const auto& [name, tested] : runs.patch.cases) {
            compare_case(tested, runs.base);
            if (tested.status == CaseStatus::failed) {
                failing[tested.op].push_back(tested);
            }
        }
        for (const auto& [name, tested] : runs.base.cases) {
            if (!runs.patch.cases.contains(name) && !runs.patch.crash) {
                findings_[Finding::missing].push_back(name);
            }
        }
        for (const auto& [op, cases] : failing) {
            repeat_failures(filter.backend, cases, runs);
        }
        if (runs.patch.crash) {
            examine_crash(filter, runs);
        }
        if (tested_ == tested_before && !filter.op.empty()) {
            untested_ops_.push_back(filter.op);
        }
    }

    [[nodiscard]] Check check() const {
        Check check{.kind = CheckKind::ops, .status = CheckStatus::passed, .figures = figures_};
        check.figures["cases"] = tested_;
        check.summary = tested_ == 0 ? "no case ran" : fmt::format("{} cases", tested_);
        std::vector<std::string> scores;
        scores.reserve(scores_.size());
        for (const auto& [op, score] : scores_) {
            scores.push_back(fmt::format("{} {}/{}", op, score.passed, score.tested));
        }
        check.figures["operators"] = fmt::to_string(fmt::join(scores, "\n"));
        if (!scores.empty()) {
            check.summary += scores.size() > most_on_a_line ? fmt::format(" of {} operators", scores.size())
                                                            : fmt::format(" ({})", fmt::join(scores, ", "));
        }
        if (!untested_ops_.empty()) {
            check.summary += fmt::format(", none of {}", fmt::join(untested_ops_, " or "));
        }
        for (const auto& [finding, names] : findings_) {
            const std::string label(name_of(finding));
            check.figures[label] = std::ssize(names);
            check.figures[label + "_cases"] = fmt::to_string(fmt::join(names, "\n"));
            const bool is_fault = status_of(finding) != CheckStatus::passed;
            check.summary +=
                fmt::format("; {} {}{}", names.size(), in_words(label), is_fault ? ": " + names.front() : "");
        }
        if (!findings_.empty()) {
            check.status = status_of(findings_.begin()->first);
        }
        if (check.status == CheckStatus::passed && (tested_ == 0 || !untested_ops_.empty())) {
            check.status = CheckStatus::not_run;
        }
        return check;
    }

private:
    [[nodiscard]] Both<OperatorRun> run_both(const OperatorFilter& filter) const {
        return {run_operator_tests(*arms_.base, filter, silence_seconds_),
                run_operator_tests(*arms_.patch, filter, silence_seconds_)};
    }

    OperatorRun run_counted(const OperatorFilter& filter) {
        const LaunchWatch watch(*arms_.patch, tracer_);
        OperatorRun run = run_operator_tests(watch.arm(), filter, silence_seconds_);
        const std::optional<LaunchCounts> counted = watch.launches();
        for (const auto& [kernel, count] : counted.value_or(LaunchCounts{})) {
            launches_[kernel] += count;
        }
        if (!counted && !run.cases.empty()) {
            tracer_.reset();
        }
        return run;
    }

    void compare_case(const OperatorCase& tested, const OperatorRun& base) {
        const std::string name = tested.name();
        const CaseStatus status = tested.status;
        const std::optional<CaseStatus> before = status_in(base, name);
        if (status == CaseStatus::ok || status == CaseStatus::failed) {
            ++tested_;
            ++scores_[tested.op].tested;
            scores_[tested.op].passed += status == CaseStatus::ok ? 1 : 0;
        }
        if (status == CaseStatus::not_supported && before == CaseStatus::ok) {
            findings_[Finding::newly_unsupported].push_back(name);
        } else if (status == CaseStatus::ok && before == CaseStatus::failed) {
            findings_[Finding::fixed].push_back(name);
        } else if (status == CaseStatus::ok &&
                   (before == CaseStatus::not_supported || (!before && !base.crash))) {
            findings_[Finding::new_cases].push_back(name);
        }
    }

    void repeat_failures(const std::string& backend, const std::vector<OperatorCase>& cases,
                         const Both<OperatorRun>& first) {
        std::vector<Both<Record>> records(cases.size());
        const auto record = [&](const Both<OperatorRun>& runs) {
            for (std::size_t index = 0; index < cases.size(); ++index) {
                records[index].base.add(status_in(runs.base, cases[index].name()));
                records[index].patch.add(status_in(runs.patch, cases[index].name()));
            }
        };
        record(first);
        const OperatorFilter filter =
            filter_for(backend, {cases.begin(), cases.begin() + std::min(cases.size(), most_repeated)});
        for (int repeat = 0; repeat < repeats; ++repeat) {
            record(run_both(filter));
        }
        for (std::size_t index = 0; index < cases.size(); ++index) {
            findings_[classify_failure(records[index])].push_back(described(cases[index]));
        }
    }

    /// A crash is the patch's own unless the base crashes at the same case, or before it gets there.
    void examine_crash(const OperatorFilter& filter, const Both<OperatorRun>& runs) {
        const OperatorRun& patch = runs.patch;
        const std::string where =
            patch.last_case.empty() ? "before any case" : "last case " + patch.last_case;
        const bool base_gets_past = patch.last_case.empty() || runs.base.cases.contains(patch.last_case);
        figures_["log"] = patch.crash->log_tail;
        figures_["last_case"] = patch.last_case;
        if (runs.base.crash && (runs.base.last_case == patch.last_case || !base_gets_past)) {
            findings_[Finding::crashed_on_base_too].push_back(
                fmt::format("{}, {}", where, patch.crash->message));
            return;
        }
        Arm without_graphs = *arms_.patch;
        without_graphs.environment["GGML_CUDA_DISABLE_GRAPHS"] = "1";
        without_graphs.environment["GGML_SYCL_ENABLE_GRAPH"] = "0";
        without_graphs.environment["GGML_SYCL_DISABLE_GRAPH"] = "1"; // its name in older builds
        const bool cured = !run_operator_tests(without_graphs, filter, silence_seconds_).crash;
        figures_["cured_by_graphs_off"] = cured;
        findings_[Finding::crashed].push_back(fmt::format("{}, {}; with GPU graphs off it {}", where,
                                                          patch.crash->message,
                                                          cured ? "does not crash" : "crashes too"));
    }

    Both<const Arm*> arms_;
    double silence_seconds_;
    std::optional<CensusSource> tracer_;
    LaunchCounts launches_;
    std::int64_t tested_ = 0;
    std::map<std::string, Score> scores_; // of the patch, by operator
    std::vector<std::string> untested_ops_;
    std::map<Finding, std::vector<std::string>> findings_;
    Properties figures_;
};

} // namespace

Check check_operators(Both<const Arm*> arms, const std::string& backend, const CheckOptions& options,
                      double silence_seconds, std::span<const Cell> cells) {
    for (const Side side : both_sides) {
        if (arms[side]->build_failure || !program_of(*arms[side], "test-backend-ops")) {
            return {.kind = CheckKind::ops,
                    .summary = fmt::format("the {} has no test-backend-ops", name_of(side))};
        }
    }
    KernelNames kernels;
    for (const Cell& cell : cells) {
        kernels.merge(kernels_of_the_patch(cell));
    }
    // Vulkan's counts come as lines of output, which would break into those of the cases.
    const std::optional<CensusSource> tracer = tracer_of(cells);
    OperatorComparison comparison(
        arms, silence_seconds, kernels.empty() || tracer == CensusSource::vulkan_ops ? std::nullopt : tracer);
    // One run for each operator, since older versions take a single name.
    for (const std::string& op : options.ops.empty() ? std::vector<std::string>{""} : options.ops) {
        comparison.add({backend, op, options.ops_parameters});
    }
    Check check = comparison.check();
    if (!kernels.empty() && is_telling(check)) {
        note_kernels(check, kernels, comparison.launches());
    }
    if (!options.ops.empty() || !options.ops_parameters.empty()) {
        check.figures["filter"] = fmt::format(
            "{}{}{}", fmt::join(options.ops, ","),
            options.ops.empty() || options.ops_parameters.empty() ? "" : " ", options.ops_parameters);
    }
    return check;
}

} // namespace fuselab::bench
