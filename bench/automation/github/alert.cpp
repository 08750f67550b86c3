#include "bench/automation/github/alert.hpp"

#include "bench/measure/stats/stopping_rule.hpp"

#include <algorithm>

namespace fuselab::bench::github {
namespace {

std::optional<Verdict> fault_of(const Run& run) {
    const Verdict verdict = verdict_of(run);
    const bool is_fault =
        verdict == Verdict::wrong || verdict == Verdict::broken || verdict == Verdict::not_fired;
    return is_fault ? std::optional(verdict) : std::nullopt;
}

// By its cells, not by the run's verdict: an expectation that cannot be counted makes that `not_measured`,
// and a description must not be able to hide a slowdown so.
std::vector<int> slowdowns(const Run& run) {
    std::vector<int> ids;
    for (const Cell& cell : run.cells) {
        if (cell.timed() && cell.judgement->verdict == Verdict::slower && !cell.judgement->below_delta &&
            clears_delta(cell.judgement->estimate(), run.delta_percent)) {
            ids.push_back(cell.id);
        }
    }
    return ids;
}

} // namespace

bool measured_nothing(const Run& run) {
    return verdict_of(run) == Verdict::not_measured && std::ranges::none_of(run.cells, &Cell::timed) &&
           (run.timing_asked || std::ranges::all_of(run.cells, &Cell::failed));
}

bool is_doubtful(const Run& run) {
    const auto patch_crashes = [](const Cell& cell) {
        return !cell.failures.base && cell.status() == Status::crashed;
    };
    const auto may_pass = [](const Cell& cell) {
        return cell.failures.base ? cell.failures.base->status != Status::unsupported : cell.failed();
    };
    const auto is_uncounted = [](const ExpectationResult& result) {
        return result.status == ExpectationStatus::not_counted;
    };
    const Verdict verdict = verdict_of(run);
    if (verdict == Verdict::wrong || std::ranges::any_of(run.cells, patch_crashes)) {
        return false;
    }
    return std::ranges::any_of(run.cells, may_pass) || std::ranges::any_of(run.checks, is_unanswered) ||
           (verdict == Verdict::not_measured && std::ranges::none_of(run.expectations, is_uncounted));
}

bool needs_confirming(const Run& first) {
    return is_doubtful(first) || (!fault_of(first) && !slowdowns(first).empty());
}

std::vector<int> confirmed_slowdowns(const Evidence& evidence) {
    std::vector<int> ids;
    if (evidence.second) {
        std::ranges::set_intersection(slowdowns(evidence.first), slowdowns(*evidence.second),
                                      std::back_inserter(ids));
    }
    return ids;
}

std::optional<Verdict> alert_of(const Evidence& evidence) {
    if (const std::optional<Verdict> fault = fault_of(evidence.shown())) {
        return fault;
    }
    return confirmed_slowdowns(evidence).empty() ? std::nullopt : std::optional(Verdict::slower);
}

} // namespace fuselab::bench::github
