#include "bench/checks/operators.hpp"

#include "bench/arms/drivers/arm_programs.hpp"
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
constexpr std::size_t most_named = 20;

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

class OperatorComparison {
public:
    OperatorComparison(Both<const Arm*> arms, double silence_seconds)
        : arms_(arms), silence_seconds_(silence_seconds) {}

    void add(const OperatorFilter& filter) {
        const Both<OperatorRun> runs = run_both(filter);
        std::map<std::string, std::vector<OperatorCase>> failing; // by operator
        const std::int64_t tested_before = tested_;
        for (const auto& [name, tested] : runs.patch.cases) {
            compare_case(name, tested.status, runs.base);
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
        if (!untested_ops_.empty()) {
            check.summary += fmt::format(", none of {}", fmt::join(untested_ops_, " or "));
        }
        for (const auto& [finding, names] : findings_) {
            const std::string label(name_of(finding));
            check.figures[label] = std::ssize(names);
            check.figures[label + "_cases"] =
                fmt::to_string(fmt::join(std::span(names).first(std::min(names.size(), most_named)), "\n"));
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

    void compare_case(const std::string& name, CaseStatus status, const OperatorRun& base) {
        const std::optional<CaseStatus> before = status_in(base, name);
        tested_ += status == CaseStatus::ok || status == CaseStatus::failed ? 1 : 0;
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
            findings_[classify_failure(records[index])].push_back(cases[index].name());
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
    std::int64_t tested_ = 0;
    std::vector<std::string> untested_ops_;
    std::map<Finding, std::vector<std::string>> findings_;
    Properties figures_;
};

} // namespace

Check check_operators(Both<const Arm*> arms, const std::string& backend, const CheckOptions& options,
                      double silence_seconds) {
    for (const Side side : both_sides) {
        if (arms[side]->build_failure || !program_of(*arms[side], "test-backend-ops")) {
            return {.kind = CheckKind::ops,
                    .summary = fmt::format("the {} has no test-backend-ops", name_of(side))};
        }
    }
    OperatorComparison comparison(arms, silence_seconds);
    // One run for each operator, since older versions take a single name.
    for (const std::string& op : options.ops.empty() ? std::vector<std::string>{""} : options.ops) {
        comparison.add({backend, op, options.ops_parameters});
    }
    Check check = comparison.check();
    if (!options.ops.empty() || !options.ops_parameters.empty()) {
        check.figures["filter"] = fmt::format(
            "{}{}{}", fmt::join(options.ops, ","),
            options.ops.empty() || options.ops_parameters.empty() ? "" : " ", options.ops_parameters);
    }
    return check;
}

} // namespace fuselab::bench
