#include "bench/import/compare/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench::compare {
namespace {

using imported::CaseStatus;
using imported::Notice;
using imported::NoticeKind;
using imported::OperatorCase;
using imported::PerplexityRun;

bool is_failure(std::optional<CaseStatus> status) {
    return status == CaseStatus::failed || status == CaseStatus::crashed;
}

/// The worst status of each case in a log.
class CaseStatuses {
public:
    explicit CaseStatuses(const imported::OperatorLog& log) {
        for (const OperatorCase& entry : log.cases) {
            for (const std::string& backend : {entry.backend, std::string()}) {
                CaseStatus& status =
                    statuses_.try_emplace({backend, entry.name()}, entry.status).first->second;
                const bool is_worse = is_failure(entry.status) || entry.status == CaseStatus::ok;
                status = is_worse && !is_failure(status) ? entry.status : status;
            }
        }
    }

    /// On the same back end where the log has it there, and else on any.
    [[nodiscard]] std::optional<CaseStatus> of(const OperatorCase& entry) const {
        for (const std::string& backend : {entry.backend, std::string()}) {
            if (const auto found = statuses_.find({backend, entry.name()}); found != statuses_.end()) {
                return found->second;
            }
        }
        return std::nullopt;
    }

private:
    std::map<std::pair<std::string, std::string>, CaseStatus> statuses_;
};

std::optional<Finding> case_finding(const OperatorCase& entry, std::optional<CaseStatus> before) {
    const std::string detail = entry.detail.empty() ? "" : ": " + entry.detail;
    if (entry.status == CaseStatus::crashed && entry.detail.empty()) {
        return Finding{Verdict::inconclusive, entry.name(), "the patch's log stops at this case"};
    }
    if (is_failure(entry.status) && is_failure(before)) {
        return Finding{Verdict::passed, entry.name(), "fails on the base too" + detail};
    }
    if (is_failure(entry.status)) {
        return Finding{entry.status == CaseStatus::failed ? Verdict::wrong : Verdict::broken, entry.name(),
                       (before == CaseStatus::ok ? "newly fails" : "fails, and the base did not test it") +
                           detail};
    }
    if (entry.status == CaseStatus::not_supported && before == CaseStatus::ok) {
        return Finding{Verdict::wrong, entry.name(), "is no longer supported"};
    }
    if (entry.status == CaseStatus::ok && is_failure(before)) {
        return Finding{Verdict::passed, entry.name(), "is fixed"};
    }
    return std::nullopt;
}

/// Rounding alone moves a perplexity by a few tenths of a percent. The base's own uncertainty comes from the
/// choice of text, which both share, so it bounds the doubtful range and is no test by itself.
Verdict verdict_on_perplexity(double base, double patch, std::optional<double> uncertainty) {
    constexpr double rounding = 0.005;
    constexpr double surely_wrong = 0.02;
    const double change = std::abs(patch / base - 1);
    if (change > std::clamp(uncertainty ? *uncertainty / base : surely_wrong, rounding, surely_wrong)) {
        return Verdict::wrong;
    }
    return change > rounding ? Verdict::inconclusive : Verdict::passed;
}

void compare_runs(const PerplexityRun& base, const PerplexityRun& patch, std::vector<Finding>& findings) {
    const auto add = [&](Verdict verdict, const std::string& text) {
        findings.push_back({verdict, "perplexity", text});
    };
    if (base.failed() || patch.failed()) {
        add(base.failed() ? Verdict::inconclusive : Verdict::wrong,
            fmt::format("the {} gives NaN or infinity", base.failed() ? "base" : "patch"));
    } else if (!base.finished() || !patch.finished()) {
        add(Verdict::inconclusive,
            fmt::format("the {} has no final estimate", base.finished() ? "patch" : "base"));
    } else if (!base.chunks.empty() && !patch.chunks.empty() && base.chunks.size() != patch.chunks.size()) {
        add(Verdict::inconclusive, fmt::format("{} and {} chunks: the runs are not on the same text",
                                               base.chunks.size(), patch.chunks.size()));
    } else {
        if (base.perplexity > 0 && patch.perplexity) {
            add(verdict_on_perplexity(*base.perplexity, *patch.perplexity, base.uncertainty),
                fmt::format("{:.4f} -> {:.4f}, {:+.2f}%", *base.perplexity, *patch.perplexity,
                            100 * (*patch.perplexity / *base.perplexity - 1)));
        }
        if (base.mean_kld && patch.mean_kld) {
            constexpr double rounding = 0.005; // above the divergence between two correct back ends
            findings.push_back(
                {*patch.mean_kld > 1.5 * *base.mean_kld + rounding ? Verdict::wrong : Verdict::passed,
                 "mean KLD", fmt::format("{:.6f} -> {:.6f}", *base.mean_kld, *patch.mean_kld)});
        }
    }
}

} // namespace

std::vector<Finding> notice_findings(const Both<std::vector<Notice>>& notices) {
    const bool base_crashed = std::ranges::count(notices.base, NoticeKind::crash, &Notice::kind) > 0;
    std::vector<Finding> findings;
    for (const NoticeKind kind : {NoticeKind::crash, NoticeKind::slow_build}) {
        for (const Side side : both_sides) {
            const auto first = std::ranges::find(notices[side], kind, &Notice::kind);
            if (first == notices[side].end()) {
                continue;
            }
            const bool is_crash = kind == NoticeKind::crash;
            findings.push_back({is_crash && !base_crashed ? Verdict::broken : Verdict::inconclusive,
                                fmt::format("{} file, line {}", name_of(side), first->line),
                                (is_crash ? "it crashed: " : "it is no release build: ") + first->text});
        }
    }
    return findings;
}

std::vector<Finding> operator_findings(const imported::OperatorLog& base,
                                       const imported::OperatorLog& patch) {
    const Both<CaseStatuses> statuses{CaseStatuses(base), CaseStatuses(patch)};
    std::vector<Finding> findings;
    const auto count = [&](CaseStatus status) {
        return std::ranges::count(patch.cases, status, &OperatorCase::status);
    };
    const auto is_missing = [&](const OperatorCase& entry) {
        const std::optional<CaseStatus> status = statuses.patch.of(entry);
        return entry.status == CaseStatus::ok && (!status || status == CaseStatus::not_tested);
    };
    const auto missing = std::ranges::count_if(base.cases, is_missing);
    const auto tested = count(CaseStatus::ok) + count(CaseStatus::failed);
    if (tested > 0) {
        findings.push_back({Verdict::passed, "operator tests",
                            fmt::format("{} of the patch's {} cases", count(CaseStatus::ok), tested)});
    }
    if (missing > 0) {
        findings.push_back(
            {Verdict::inconclusive, "operator tests",
             fmt::format("the patch's log lacks {} of the cases that the base passes", missing)});
    }
    if (patch.reports_failure && !base.reports_failure && count(CaseStatus::failed) == 0) {
        findings.push_back({Verdict::wrong, "operator tests", "the patch's summary says FAIL"});
    }
    for (const OperatorCase& entry : patch.cases) {
        if (std::optional<Finding> finding = case_finding(entry, statuses.base.of(entry))) {
            findings.push_back(std::move(*finding));
        }
    }
    return findings;
}

std::vector<Finding> perplexity_findings(const Both<std::vector<PerplexityRun>>& runs) {
    if (runs.base.size() != runs.patch.size()) {
        return {{Verdict::inconclusive, "perplexity",
                 fmt::format("the files have {} and {} runs; choose with --base-part and --patch-part",
                             runs.base.size(), runs.patch.size())}};
    }
    std::vector<Finding> findings;
    for (std::size_t index = 0; index < runs.base.size(); ++index) {
        compare_runs(runs.base[index], runs.patch[index], findings);
    }
    return findings;
}

} // namespace fuselab::bench::compare
