#include "bench/automation/bisect/symptom.hpp"

#include "bench/report/wording.hpp"
#include "engine/base/overloaded.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench::bisect {
namespace {

double change_of(const Cell& cell) {
    return cell.judgement->estimate().change_percent;
}

Reading read_symptom(const Run& run, const LostKernel& lost) {
    std::vector<Cell> reversed = run.cells;
    for (Cell& cell : reversed) {
        if (cell.failed()) {
            return {Mark::skipped, cell_verdict(run, cell).content};
        }
        if (cell.census) {
            std::swap(cell.census->base, cell.census->patch);
        }
    }
    const ExpectationResult result =
        judge_expectation(lost.expectation, reversed, run.cells.front().arms.patch);
    if (result.status == ExpectationStatus::not_counted) {
        return {Mark::skipped, result.detail};
    }
    return result.status == ExpectationStatus::holds ? Reading{Mark::bad, "lost: " + result.text}
                                                     : Reading{Mark::good, "kept: " + result.text};
}

Reading read_symptom(const Run& run, const FailedCheck& failed) {
    Reading reading{Mark::skipped, fmt::format("the {} check did not decide", name_of(failed.kind))};
    for (const Check& check : run.checks) {
        if (check.kind == failed.kind && check.cell == failed.cell && reading.mark != Mark::bad) {
            reading = {check.status == CheckStatus::failed   ? Mark::bad
                       : check.status == CheckStatus::passed ? Mark::good
                                                             : Mark::skipped,
                       fmt::format("{} {}: {}", name_of(check.kind), name_of(check.status), check.summary)};
        }
    }
    return reading;
}

Reading read_symptom(const Run& run, const FailedCell& failed) {
    const Cell& cell = run.cells.at(failed.cell - 1);
    if (!cell.failed()) {
        return {Mark::good, "it runs"};
    }
    return {cell.failures.base ? Mark::skipped : Mark::bad, cell_verdict(run, cell).content};
}

Reading read_symptom(const Run& run, const LostSpeed& lost) {
    const Cell& cell = run.cells.at(lost.cell - 1);
    if (!cell.timed()) {
        return {Mark::skipped, cell_verdict(run, cell).content};
    }
    const Estimate& estimate = cell.judgement->estimate();
    const std::string evidence = cell.test.name() + " " + estimate_text(estimate);
    const bool may_be_bad = !estimate.interval || estimate.interval->low_percent <= -lost.threshold_percent;
    if (cell.judgement->verdict == Verdict::inconclusive && may_be_bad) {
        return {Mark::skipped, evidence + ", inconclusive"};
    }
    return {change_of(cell) < -lost.threshold_percent ? Mark::bad : Mark::good, evidence};
}

std::optional<Symptom> lost_speed_in(const Run& ends) {
    const Cell* worst = nullptr;
    for (const Cell& cell : ends.cells) {
        if (cell.timed() && cell.judgement->verdict == Verdict::slower && !cell.judgement->below_delta &&
            (worst == nullptr || change_of(cell) < change_of(*worst))) {
            worst = &cell;
        }
    }
    return worst == nullptr ? std::nullopt
                            : std::optional<Symptom>(LostSpeed{worst->id, -change_of(*worst) / 2});
}

} // namespace

std::optional<Symptom> symptom_in(const Run& ends, std::span<const Expectation> expectations) {
    for (const Expectation& expectation : expectations) {
        if (read_symptom(ends, LostKernel{expectation}).mark == Mark::bad) {
            return LostKernel{expectation};
        }
    }
    if (!expectations.empty()) {
        return std::nullopt;
    }
    if (const auto check = std::ranges::find(ends.checks, CheckStatus::failed, &Check::status);
        check != ends.checks.end()) {
        return FailedCheck{check->kind, check->cell};
    }
    for (const Cell& cell : ends.cells) {
        if (cell.failures.patch && !cell.failures.base) {
            return FailedCell{cell.id};
        }
    }
    return lost_speed_in(ends);
}

Reading read(const Run& run, const Symptom& symptom) {
    if (std::ranges::any_of(run.arms, [](const Arm& arm) { return arm.build_failure.has_value(); })) {
        return {Mark::skipped, "it does not build"};
    }
    // The speed of a wrong build says nothing about the right ones around it.
    if (const Check* check = failed_check(run, run.cells.front().arms.patch);
        check != nullptr && std::holds_alternative<LostSpeed>(symptom)) {
        return {Mark::skipped, fmt::format("wrong: the {} check fails", name_of(check->kind))};
    }
    return std::visit([&](const auto& each) { return read_symptom(run, each); }, symptom);
}

std::string describe(const Symptom& symptom, const Run& ends) {
    const auto label = [&](int cell) { return cell_label(ends, ends.cells.at(cell - 1)); };
    return std::visit(
        Overloaded{
            [](const LostKernel& lost) { return fmt::format("lost '{}'", lost.expectation.text()); },
            [](const FailedCheck& failed) { return fmt::format("broke the {} check", name_of(failed.kind)); },
            [&](const FailedCell& failed) { return "broke " + label(failed.cell); },
            [&](const LostSpeed& lost) { return "lost speed in " + label(lost.cell); }},
        symptom);
}

} // namespace fuselab::bench::bisect
