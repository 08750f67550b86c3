#include "bench/checks/logits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

using Differences = std::span<const RowDifference>;

struct Breach {
    int row = 0;
    std::string what;
};

/// The window that starts at `first`, moved back where it would be cut short.
Differences window_at(Differences rows, std::size_t first) {
    const std::size_t size = std::min<std::size_t>(rows_per_window, rows.size());
    return rows.subspan(std::min(first, rows.size() - size), size);
}

double median_error(Differences rows) {
    std::vector<double> errors(rows.size());
    std::ranges::transform(rows, errors.begin(), &RowDifference::error);
    const auto middle = errors.begin() + std::ssize(errors) / 2;
    std::ranges::nth_element(errors, middle);
    return *middle;
}

struct ProbeComparison {
    std::vector<RowDifference> rows;        // a row that is not sound in both arms counts as no difference
    Both<std::optional<int>> first_unsound; // for the patch: where the base is sound
    Both<double> surprise;                  // summed over the tokens that follow the rows
};

ProbeComparison compare_probe(const LogitRows& base, const LogitRows& patch, const Probe& probe,
                              bool is_text) {
    ProbeComparison result;
    for (int index = 0; index < probe.rows; ++index) {
        const Both<std::vector<float>> row{base.row(index), patch.row(index)};
        const Side suspect = is_sound(row.base) ? Side::patch : Side::base;
        if (suspect == Side::base || !is_sound(row.patch)) {
            result.first_unsound[suspect] = result.first_unsound[suspect].value_or(index);
            result.rows.push_back({.identical = false, .same_top = false});
        } else {
            result.rows.push_back(difference(row.base, row.patch));
        }
        for (const Side side : both_sides) {
            if (is_text && index + 1 < probe.rows) {
                result.surprise[side] += surprise(row[side], probe.tokens[index + 1]);
            }
        }
    }
    return result;
}

/// What all probes showed together.
struct Totals {
    std::int64_t rows = 0;
    std::int64_t same_top = 0;
    std::int64_t positions = 0;
    bool identical = true;
    double divergence = 0;
    double largest_difference = 0;
    double largest_error = 0;
    double typical_error = 0; // of the worst window
    std::vector<int> batches;

    void add(const Probe& probe, Differences differences) {
        positions = std::max<std::int64_t>(positions, probe.position(probe.rows));
        if (batches.empty() || batches.back() != probe.batch) {
            batches.push_back(probe.batch);
        }
        for (const RowDifference& row : differences) {
            ++rows;
            same_top += row.same_top ? 1 : 0;
            identical = identical && row.identical;
            divergence += row.divergence;
            largest_difference = std::max(largest_difference, row.largest_difference);
            largest_error = std::max(largest_error, row.largest_error);
        }
        for (std::size_t first = 0; first < differences.size(); ++first) {
            typical_error = std::max(typical_error, median_error(window_at(differences, first)));
        }
    }

    [[nodiscard]] double mean_divergence() const { return divergence / static_cast<double>(rows); }
    [[nodiscard]] double same_top_percent() const {
        return 100.0 * static_cast<double>(same_top) / static_cast<double>(rows);
    }
};

/// A figure that is no finite number is left out: JSON and the database have no way to say it.
void set_figure(Check& check, const std::string& name, double value) {
    if (std::isfinite(value)) {
        check.figures[name] = value;
    }
}

void set_figures(Check& check, const Totals& totals, const Tolerance& tolerance) {
    check.figures["bit_identical"] = totals.identical;
    check.figures["rows"] = totals.rows;
    check.figures["positions"] = totals.positions;
    check.figures["batches"] = fmt::format("{}", fmt::join(totals.batches, ","));
    set_figure(check, "kl_divergence", totals.mean_divergence());
    set_figure(check, "largest_difference", totals.largest_difference);
    set_figure(check, "top_token_agreement_percent", totals.same_top_percent());
    set_figure(check, "typical_error", totals.typical_error);
    set_figure(check, "typical_error_limit", tolerance.typical_error);
    set_figure(check, "largest_error", totals.largest_error);
    set_figure(check, "largest_error_limit", tolerance.largest_error);
}

std::string describe(const Totals& totals) {
    if (totals.identical) {
        return fmt::format("bit-identical at batches {}", fmt::join(totals.batches, ", "));
    }
    return fmt::format("KL {:.2g}, largest difference {:.2g}, same top token {:.3g}%",
                       totals.mean_divergence(), totals.largest_difference, totals.same_top_percent());
}

std::string add_perplexity(Check& check, const Probe& probe, Both<double> surprise, const std::string& note) {
    const Both<double> perplexity{std::exp(surprise.base / (probe.rows - 1)),
                                  std::exp(surprise.patch / (probe.rows - 1))};
    set_figure(check, "base_perplexity", perplexity.base);
    set_figure(check, "patch_perplexity", perplexity.patch);
    check.figures["text_tokens"] = std::int64_t{probe.rows};
    return fmt::format("; perplexity {:.4f} -> {:.4f} over {} tokens{}{}", perplexity.base, perplexity.patch,
                       probe.rows, note.empty() ? "" : ", ", note);
}

/// The first failure stands, and it outranks a fault of the base.
void note_fault(Check& check, CheckStatus status, const Probe& probe, const Breach& breach) {
    if (check.status == CheckStatus::failed || check.status == status) {
        return;
    }
    check.status = status;
    check.first_difference = probe.position(breach.row);
    check.figures["failed_batch"] = std::int64_t{probe.batch};
    check.summary =
        fmt::format("at batch {}, from position {}: {}", probe.batch, *check.first_difference, breach.what);
}

/// The first place where consecutive rows leave the tolerance.
std::optional<Breach> find_breach(Differences rows, const Tolerance& tolerance) {
    const auto is_stray = [&](const RowDifference& row) {
        return row.largest_error > tolerance.largest_error;
    };
    const bool too_many_strays =
        std::ranges::count_if(rows, is_stray) > tolerance.strays_among(static_cast<int>(rows.size()));
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const RowDifference& row = rows[index];
        const auto breach = [&](std::string what) {
            return Breach{static_cast<int>(index), std::move(what)};
        };
        if (tolerance.exact && !row.identical) {
            return breach("not bit-identical");
        }
        if (too_many_strays && is_stray(row)) {
            return breach(fmt::format("a logit is off by {:.3g} spreads (limit {:.3g})", row.largest_error,
                                      tolerance.largest_error));
        }
        if (row.error > tolerance.typical_error) {
            if (const double typical = median_error(window_at(rows, index));
                typical > tolerance.typical_error) {
                return breach(
                    fmt::format("typical error {:.3g} (limit {:.3g})", typical, tolerance.typical_error));
            }
        }
    }
    return std::nullopt;
}

} // namespace

Outcome<Logits> fetch_logits(Session& session, const CheckInputs& inputs) {
    Logits logits;
    for (const Probe& probe : inputs.probes) {
        Outcome<LogitRows> rows = LogitRows::fetch(session, probe);
        if (!rows) {
            Failure failure = rows.failure();
            failure.message += logits.empty() ? "" : fmt::format(" (at batch {})", probe.batch);
            return failure;
        }
        logits.push_back(std::move(*rows));
    }
    return logits;
}

Check compare_logits(const Logits& base, const Logits& patch, const CheckInputs& inputs,
                     const Tolerance& tolerance) {
    Check check{.kind = CheckKind::logits, .status = CheckStatus::passed};
    Totals totals;
    std::string perplexity;
    for (std::size_t index = 0; index < inputs.probes.size(); ++index) {
        if (base[index].vocab() != patch[index].vocab()) {
            return {.kind = CheckKind::logits,
                    .status = CheckStatus::failed,
                    .summary = fmt::format("the base gives {} logits a token, the patch {}",
                                           base[index].vocab(), patch[index].vocab())};
        }
        const Probe& probe = inputs.probes[index];
        const bool is_text = inputs.last_probe_is_text && index + 1 == inputs.probes.size();
        const ProbeComparison compared = compare_probe(base[index], patch[index], probe, is_text);
        totals.add(probe, compared.rows);
        if (compared.first_unsound.patch) {
            check.figures["not_a_number"] = true;
            note_fault(check, CheckStatus::failed, probe,
                       {*compared.first_unsound.patch, "the patch gives NaN or infinity"});
        } else if (compared.first_unsound.base) {
            note_fault(check, CheckStatus::preexisting, probe,
                       {*compared.first_unsound.base, "the base gives NaN or infinity"});
        } else if (const std::optional<Breach> breach = find_breach(compared.rows, tolerance)) {
            note_fault(check, CheckStatus::failed, probe, *breach);
        }
        if (is_text) {
            perplexity = add_perplexity(check, probe, compared.surprise, inputs.text_note);
        }
    }
    set_figures(check, totals, tolerance);
    if (check.status == CheckStatus::passed && !totals.identical) {
        check.summary =
            fmt::format("typical error {:.2g} (limit {:.3g})", totals.typical_error, tolerance.typical_error);
    }
    check.summary += (check.summary.empty() ? "" : "; ") + describe(totals) + perplexity;
    return check;
}

} // namespace fuselab::bench
