#include "bench/core/run.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

bool has_expectation(const Run& run, ExpectationStatus status) {
    return std::ranges::any_of(run.expectations, [&](const auto& result) { return result.status == status; });
}

bool has_telling_check(const Run& run, const Cell& cell) {
    return std::ranges::any_of(
        run.checks, [&](const Check& check) { return check.cell == cell.id && is_telling(check); });
}

bool has_what_was_asked(const Run& run, const Cell& cell) {
    return run.timing_asked ? cell.timed()
                            : !cell.failed() && cell.checked && (cell.census || has_telling_check(run, cell));
}

bool awaits_evidence(const Cell& cell) {
    return cell.lost() || (!cell.timed() && !cell.failed() && cell.why_not_timed.empty());
}

Verdict speed_verdict(const Run& run) {
    Verdict verdict = Verdict::same;
    bool is_in_doubt = false;
    for (const Cell& cell : run.cells) {
        // A gain on a control model casts doubt on the others, and is no gain of the patch's.
        const bool is_judged = cell.timed() && !cell.judgement->below_delta;
        const bool is_suspect = is_judged && cell.is_control && cell.judgement->verdict == Verdict::faster;
        if (is_suspect || awaits_evidence(cell)) {
            verdict = std::min(verdict, Verdict::inconclusive);
            is_in_doubt = true;
        } else if (is_judged) {
            verdict = std::min(verdict, cell.judgement->verdict);
            is_in_doubt |= cell.judgement->may_hide_loss(run.delta_percent);
        }
    }
    const bool is_withheld = verdict == Verdict::faster && is_in_doubt && run.rules == Rules::no_hidden_loss;
    return is_withheld ? Verdict::inconclusive : verdict;
}

} // namespace

std::string_view version() {
    return FUSELAB_VERSION;
}

void Run::add_warning(const std::string& warning) {
    if (std::ranges::count(warnings, warning) == 0) {
        warnings.push_back(warning);
    }
}

const Check* failed_check(const Run& run, std::size_t patch_arm) {
    const Check* failed = nullptr;
    for (const Check& check : run.checks) {
        if (check.status == CheckStatus::failed && run.cells.at(check.cell - 1).arms.patch == patch_arm &&
            (failed == nullptr || (shows_wrong(check) && !shows_wrong(*failed)))) {
            failed = &check;
        }
    }
    return failed;
}

Verdict verdict_of(const Run& run) {
    if (std::ranges::any_of(run.checks, shows_wrong)) {
        return Verdict::wrong;
    }
    if (std::ranges::any_of(run.checks, is_unanswered) ||
        std::ranges::any_of(run.cells, [](const Cell& c) { return c.failures.patch && !c.failures.base; })) {
        return Verdict::broken;
    }
    if (has_expectation(run, ExpectationStatus::fails)) {
        return Verdict::not_fired;
    }
    if (has_expectation(run, ExpectationStatus::not_counted) || std::ranges::any_of(run.checks, is_missing) ||
        std::ranges::none_of(run.cells, [&](const Cell& cell) { return has_what_was_asked(run, cell); })) {
        return Verdict::not_measured;
    }
    return run.timing_asked ? speed_verdict(run) : Verdict::passed;
}

int exit_status(Verdict verdict) {
    switch (verdict) {
    case Verdict::wrong:
    case Verdict::broken:
    case Verdict::not_fired:
    case Verdict::slower:
        return 1;
    case Verdict::not_measured:
        return 3;
    default:
        return 0;
    }
}

} // namespace fuselab::bench
