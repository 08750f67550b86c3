#include "bench/checks/timed.hpp"

#include "bench/arms/workers/protocol/timed_work.hpp"
#include "bench/checks/blame.hpp"
#include "bench/checks/inputs.hpp"
#include "bench/checks/logits.hpp"
#include "bench/checks/outputs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fuselab::bench {
namespace {

/// Up to which a row's error is one that the checks have seen the like of. Absent while every bit agrees.
constexpr Key<double> explained_error{"explained_error"};

/// A sample is too small to give a row's error to better than this factor.
constexpr double sampling_factor = 2;

/// In spreads of the first; empty when every bit agrees. A sample has NaN for a masked token too, so a NaN in
/// both is left out.
std::optional<double> sample_error(Row first, Row second) {
    Both<std::vector<float>> numbers;
    for (std::size_t index = 0; index < first.size(); ++index) {
        if (std::isfinite(first[index]) != std::isfinite(second[index])) {
            return std::numeric_limits<double>::infinity();
        }
        if (std::isfinite(first[index])) {
            numbers.base.push_back(first[index]);
            numbers.patch.push_back(second[index]);
        }
    }
    if (numbers.base == numbers.patch) {
        return std::nullopt;
    }
    return difference(numbers.base, numbers.patch).error;
}

struct Departure {
    Work work; // from the start of the test to the row that departs
    Both<std::vector<float>> row;
    double error = 0;

    [[nodiscard]] int position() const { return work.position + work.test.tokens() - 1; }
};

Work work_up_to(Work slice, int row, int depth) {
    slice.test.generate = slice.test.prompt > 0 ? row : slice.position - depth + row + 1;
    slice.position = depth;
    return slice;
}

class TimedChecker {
public:
    TimedChecker(Check& check, const Pairing& pairing, const Cell& cell, const CheckOptions& options)
        : check_(check), pairing_(pairing), cell_(cell), options_(options) {}

    /// What a check of logits that passed has shown to be rounding.
    void learn_from(const Check& logits) {
        if (find(logits.figures, figure::bit_identical) == false) {
            explain(std::max(sampling_factor * find(logits.figures, figure::largest_row_error).value_or(0),
                             find(logits.figures, figure::typical_error_limit).value_or(0)));
        }
    }

    void add(const Both<std::vector<Sample>>& samples) {
        std::optional<Departure> worst;
        for (std::size_t index = 0; index < std::min(samples.base.size(), samples.patch.size()); ++index) {
            if (samples.base[index].work == samples.patch[index].work) {
                compare(samples.base[index], samples.patch[index], worst);
            }
        }
        check_.figures[figure::rows.key] = rows_;
        check_.figures[figure::bit_identical.key] = identical_;
        set_figure(check_, figure::largest_row_error.key, largest_error_);
        const Check so_far = check_;
        if (worst) {
            conclude(CheckStatus::not_run, *worst, "the run ended before that could be run again");
            if (!examine(*worst)) {
                check_.status = so_far.status;
                check_.summary = so_far.summary;
                check_.first_difference = so_far.first_difference;
            }
        }
        if (!check_.first_difference) {
            summarize();
        }
    }

private:
    void explain(double error) {
        set_figure(check_, explained_error.key,
                   std::max(error, find(check_.figures, explained_error).value_or(0)));
    }

    /// Of rows that depart about as far, the earliest is kept: later ones may only have inherited its fault.
    void compare(const Sample& base, const Sample& patch, std::optional<Departure>& worst) {
        for (int index = 0; index < std::ssize(base.logits) / sample_width; ++index) {
            const Both<Row> row{Row(base.logits).subspan(index * sample_width, sample_width),
                                Row(patch.logits).subspan(index * sample_width, sample_width)};
            if (std::ranges::all_of(row.base, [](float logit) { return std::isnan(logit); })) {
                continue;
            }
            ++rows_;
            const std::optional<double> error = sample_error(row.base, row.patch);
            identical_ = identical_ && !error;
            largest_error_ = std::max(largest_error_, error.value_or(0));
            const double bar = std::max(find(check_.figures, explained_error).value_or(-1),
                                        worst ? sampling_factor * worst->error : -1);
            if (error && *error > bar) {
                worst = {work_up_to(base.work, index, cell_.depth()),
                         {{row.base.begin(), row.base.end()}, {row.patch.begin(), row.patch.end()}},
                         *error};
            }
        }
    }

    void summarize() {
        check_.status = rows_ == 0 ? CheckStatus::preexisting : CheckStatus::passed;
        check_.summary = rows_ == 0 ? fmt::format("{}: the base gives NaN or infinity", cell_.test.name())
                                    : fmt::format("{}: {} rows, {}", cell_.test.name(), rows_,
                                                  identical_ ? "bit-identical" : "within rounding");
    }

    /// The last row of the same work in a fresh start.
    Outcome<std::vector<float>> time_again(Side side, const Work& work) const {
        const std::unique_ptr<Session> session = pairing_.start(*pairing_.arms[side], pairing_.load);
        if (const Outcome<Properties> loaded = session->loaded(); !loaded) {
            return loaded.failure();
        }
        if (const Outcome<double> seconds = session->time(work); !seconds) {
            return seconds.failure();
        }
        const std::vector<Sample> samples = session->take_samples();
        session->dismiss();
        if (samples.empty()) {
            return Failure{Status::unsupported, "it gave no sample of its logits"};
        }
        return std::vector(samples.back().logits.end() - sample_width, samples.back().logits.end());
    }

    void conclude(CheckStatus status, const Departure& departure, const std::string& why) {
        check_.status = status;
        check_.first_difference = departure.position();
        const std::string size = std::isinf(departure.error)
                                     ? "gives NaN or infinity"
                                     : fmt::format("is off by {:.3g}", departure.error);
        check_.summary =
            fmt::format("{} {} at position {}; {}", cell_.test.name(), size, departure.position(), why);
    }

    /// Whether it came to a conclusion, and did not find mere rounding.
    bool examine(const Departure& departure) {
        const Both<Outcome<std::vector<float>>> again{time_again(Side::base, departure.work),
                                                      time_again(Side::patch, departure.work)};
        if (const std::optional<Check> unanswered =
                check_of_answers(CheckKind::timed, failure_of(again.base), failure_of(again.patch))) {
            check_.figures.insert(unanswered->figures.begin(), unanswered->figures.end());
            conclude(unanswered->status == CheckStatus::failed ? CheckStatus::failed : CheckStatus::flaky,
                     departure, "it could not be run again: " + unanswered->summary);
            return true;
        }
        const Both<std::optional<double>> drift{sample_error(departure.row.base, *again.base),
                                                sample_error(departure.row.patch, *again.patch)};
        const Tolerance usual = usual_tolerance(pairing_, cell_.loaded.base).times(options_.tolerance_factor);
        const double rounding =
            std::max(usual.row_error(), find(check_.figures, explained_error).value_or(0));
        if (drift.base && noise_allowance * *drift.base >= departure.error) {
            explain(departure.error);
            if (departure.error > rounding) {
                conclude(CheckStatus::flaky, departure, "the base does not repeat itself there");
            }
            return departure.error > rounding;
        }
        if (drift.patch && (*drift.patch > rounding || (!drift.base && !options_.nondeterministic))) {
            conclude(CheckStatus::failed, departure, "run again, the patch does not repeat itself");
            return true;
        }
        return check_at_its_shape(departure, rounding);
    }

    bool check_at_its_shape(const Departure& departure, double rounding) {
        const std::optional<std::int64_t> vocab = find<std::int64_t>(cell_.loaded.base, "vocab");
        std::vector<Check> checks;
        if (vocab > 0) {
            checks = check_probe(pairing_, options_, probe_of_timed(departure.work, cell_.settings, *vocab));
        }
        if (const auto failed = std::ranges::find(checks, CheckStatus::failed, &Check::status);
            failed != checks.end()) {
            check_.figures.insert(failed->figures.begin(), failed->figures.end());
            conclude(CheckStatus::failed, departure, "checked again " + failed->summary);
            return true;
        }
        if (!checks.empty()) {
            learn_from(checks.front());
        }
        if (departure.error > std::max(rounding, find(check_.figures, explained_error).value_or(0))) {
            conclude(CheckStatus::failed, departure,
                     "it is so whenever it is timed, and not when it is checked");
            return true;
        }
        explain(sampling_factor * departure.error);
        return false;
    }

    Check& check_;
    const Pairing& pairing_;
    const Cell& cell_;
    const CheckOptions& options_;
    std::int64_t rows_ = find(check_.figures, figure::rows).value_or(0);
    bool identical_ = find(check_.figures, figure::bit_identical).value_or(true);
    double largest_error_ = find(check_.figures, figure::largest_row_error).value_or(0);
};

} // namespace

void check_timed_work(std::vector<Check>& checks, const Pairing& pairing, const Cell& cell,
                      const Both<std::vector<Sample>>& samples, const CheckOptions& options) {
    const auto is_of_these_arms = [&](const Check& check) {
        return std::ranges::count(pairing.cells, check.cell, &Cell::id) > 0;
    };
    const auto has_failed = [&](const Check& check) {
        return is_of_these_arms(check) && check.status == CheckStatus::failed;
    };
    if (samples.base.empty() || samples.patch.empty() || std::ranges::any_of(checks, has_failed)) {
        return;
    }
    auto own = std::ranges::find_if(
        checks, [&](const Check& check) { return check.kind == CheckKind::timed && check.cell == cell.id; });
    if (own == checks.end()) {
        own = checks.insert(
            own, {.kind = CheckKind::timed, .cell = cell.id, .figures = {{figure::required.key, true}}});
    }
    CheckOptions lenient = options;
    for (const Check& check : checks) { // where neither arm repeats itself, the patch is not asked to
        lenient.nondeterministic |=
            is_of_these_arms(check) && check.kind == CheckKind::repeat && check.status == CheckStatus::flaky;
    }
    TimedChecker checker(*own, pairing, cell, lenient);
    for (const Check& check : checks) {
        if (is_of_these_arms(check) && check.kind == CheckKind::logits) {
            checker.learn_from(check);
        }
    }
    checker.add(samples);
}

} // namespace fuselab::bench
