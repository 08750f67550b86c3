#include "bench/checks/logits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <future>
#include <set>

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
    return quantile(std::move(errors), 0.5);
}

ProbeComparison compare_probe(const LogitRows& base, const LogitRows& patch, const Probe& probe) {
    ProbeComparison result{.probe = &probe, .vocab = {base.vocab(), patch.vocab()}};
    for (int index = 0; index < probe.rows && base.vocab() == patch.vocab(); ++index) {
        const Both<std::vector<float>> row{base.read(index), patch.read(index)};
        const bool identical =
            std::memcmp(row.base.data(), row.patch.data(), row.base.size() * sizeof(float)) == 0;
        const Side suspect = is_sound(row.base) ? Side::patch : Side::base;
        if (suspect == Side::base || (!identical && !is_sound(row.patch))) {
            result.first_unsound[suspect] = result.first_unsound[suspect].value_or(index);
            result.rows.push_back({.identical = identical, .same_top = false});
        } else {
            result.rows.push_back(difference(row.base, row.patch));
            ++result.sound_rows;
        }
        for (const Side side : both_sides) {
            if (probe.purpose == Purpose::text && index + 1 < probe.rows) {
                result.surprise[side] += surprise(row[side], probe.tokens[index + 1]);
            }
        }
    }
    return result;
}

/// What all probes showed together.
struct Totals {
    std::int64_t rows = 0; // that are sound in both arms
    std::int64_t same_top = 0;
    std::int64_t positions = 0;
    std::int64_t sequences = 1;
    bool identical = true;
    double divergence = 0;
    double largest_difference = 0;
    double largest_error = 0;
    double largest_row_error = 0;
    double typical_error = 0; // of the worst window
    std::set<int> batches;

    void add(const ProbeComparison& compared) {
        const Probe& probe = *compared.probe;
        rows += compared.sound_rows;
        positions = std::max<std::int64_t>(positions, probe.position(probe.length() - 1) + 1);
        sequences = std::max<std::int64_t>(sequences, probe.sequences);
        if (probe.sequences == 1) {
            batches.insert(probe.batch);
        }
        for (const RowDifference& row : compared.rows) {
            same_top += row.same_top ? 1 : 0;
            identical = identical && row.identical;
            divergence += row.divergence;
            largest_difference = std::max(largest_difference, row.largest_difference);
            largest_error = std::max(largest_error, row.largest_error);
            largest_row_error = std::max(largest_row_error, row.error);
        }
        for (std::size_t first = 0; first + fewest_typical_rows <= compared.rows.size(); ++first) {
            typical_error = std::max(typical_error, median_error(window_at(compared.rows, first)));
        }
    }

    [[nodiscard]] double mean_divergence() const { return divergence / static_cast<double>(rows); }
    [[nodiscard]] double same_top_percent() const {
        return 100.0 * static_cast<double>(same_top) / static_cast<double>(rows);
    }
};

void set_figures(Check& check, const Totals& totals, const Tolerance& tolerance) {
    check.figures[figure::bit_identical.key] = totals.identical;
    check.figures[figure::rows.key] = totals.rows;
    check.figures["positions"] = totals.positions;
    check.figures["sequences"] = totals.sequences;
    check.figures["batches"] = fmt::format("{}", fmt::join(totals.batches, ","));
    set_figure(check, "kl_divergence", totals.mean_divergence());
    set_figure(check, "largest_difference", totals.largest_difference);
    set_figure(check, "top_token_agreement_percent", totals.same_top_percent());
    set_figure(check, "typical_error", totals.typical_error);
    set_figure(check, figure::typical_error_limit.key, tolerance.typical_error);
    set_figure(check, "largest_error", totals.largest_error);
    set_figure(check, "largest_error_limit", tolerance.largest_error);
    set_figure(check, figure::largest_row_error.key, totals.largest_row_error);
}

/// "1-9, 37, 512".
std::string ranges_of(const std::set<int>& numbers) {
    std::vector<std::string> ranges;
    for (const int first : numbers) {
        int last = first;
        for (; numbers.contains(last + 1); ++last) {
        }
        if (!numbers.contains(first - 1)) {
            ranges.push_back(last == first ? std::to_string(first) : fmt::format("{}-{}", first, last));
        }
    }
    return fmt::to_string(fmt::join(ranges, ", "));
}

std::string describe_pass(const Totals& totals, const Tolerance& tolerance) {
    if (totals.identical) {
        return fmt::format("bit-identical at batches {}{}", ranges_of(totals.batches),
                           totals.sequences > 1 ? fmt::format(", and in {} sequences", totals.sequences)
                                                : "");
    }
    return fmt::format("changed, within rounding: typical error {:.2g} (limit {:.2g}), KL {:.2g}",
                       totals.typical_error, tolerance.typical_error, totals.mean_divergence());
}

std::string add_perplexity(Check& check, const ProbeComparison& text, const std::string& note) {
    const int rows = text.probe->rows;
    const Both<double> perplexity{std::exp(text.surprise.base / (rows - 1)),
                                  std::exp(text.surprise.patch / (rows - 1))};
    set_figure(check, "base_perplexity", perplexity.base);
    set_figure(check, "patch_perplexity", perplexity.patch);
    check.figures["text_tokens"] = std::int64_t{rows};
    return fmt::format("; perplexity {:.4f} -> {:.4f} over {} tokens{}{}", perplexity.base, perplexity.patch,
                       rows, note.empty() ? "" : ", ", note);
}

/// The first place where consecutive rows leave the tolerance.
std::optional<Breach> find_breach(Differences rows, const Tolerance& tolerance) {
    const auto is_stray = [&](const RowDifference& row) {
        return row.largest_error > tolerance.largest_error;
    };
    const bool too_many_strays =
        std::ranges::count_if(rows, is_stray) > tolerance.strays_among(static_cast<int>(rows.size()));
    const double limit = rows.size() < fewest_typical_rows ? tolerance.row_error() : tolerance.typical_error;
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
        if (row.error > limit) {
            if (const double typical = median_error(window_at(rows, index)); typical > limit) {
                return breach(fmt::format("typical error {:.3g} (limit {:.3g})", typical, limit));
            }
        }
    }
    return std::nullopt;
}

/// The first failure stands, and it outranks a fault of the base.
void note_faults(Check& check, const ProbeComparison& compared, const Tolerance& tolerance) {
    const Probe& probe = *compared.probe;
    const auto note = [&](CheckStatus status, int row, const std::string& what) {
        if (check.status != CheckStatus::failed && check.status != status) {
            set_fault(check, status, probe, probe.token_of(row), what);
        }
    };
    if (compared.vocab.base != compared.vocab.patch) {
        note(CheckStatus::failed, 0,
             fmt::format("the base gives {} logits a token, the patch {}", compared.vocab.base,
                         compared.vocab.patch));
    } else if (compared.first_unsound.patch) {
        check.figures["not_a_number"] = true;
        note(CheckStatus::failed, *compared.first_unsound.patch, "the patch gives NaN or infinity");
    } else if (compared.first_unsound.base) {
        note(CheckStatus::preexisting, *compared.first_unsound.base, "the base gives NaN or infinity");
    } else if (const std::optional<Breach> breach = find_breach(compared.rows, tolerance)) {
        note(CheckStatus::failed, breach->row, breach->what);
    }
}

} // namespace

std::optional<Failure> Logits::failure_within(std::span<const Probe> probes) const {
    const bool at_sequences = rows.size() < probes.size() && probes[rows.size()].sequences > 1;
    return at_sequences ? std::nullopt : failure;
}

Logits fetch_logits(Session& session, std::span<const Probe> probes) {
    Logits logits;
    for (const Probe& probe : probes) {
        const auto begun = std::chrono::steady_clock::now();
        Outcome<LogitRows> rows = LogitRows::fetch(session, probe);
        if (logits.rows.empty()) {
            logits.first_seconds =
                std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
        }
        if (!rows) {
            logits.failure = rows.failure();
            logits.failure->message += logits.rows.empty() ? "" : fmt::format(" (at {})", probe.shape());
            break;
        }
        logits.rows.push_back(std::move(*rows));
    }
    return logits;
}

std::optional<int> ProbeComparison::first_difference() const {
    const auto found = std::ranges::find(rows, false, &RowDifference::identical);
    if (found == rows.end() && vocab.base == vocab.patch) {
        return std::nullopt;
    }
    return static_cast<int>(found - rows.begin());
}

LogitsComparison compare_logits(const Logits& base, const Logits& patch, std::span<const Probe> probes) {
    std::vector<std::future<ProbeComparison>> pending; // a large vocabulary's rows take seconds on one core
    for (std::size_t index = 0; index < std::min(base.rows.size(), patch.rows.size()); ++index) {
        pending.push_back(std::async(std::launch::async, [&, index] {
            return compare_probe(base.rows[index], patch.rows[index], probes[index]);
        }));
    }
    LogitsComparison compared;
    std::ranges::transform(pending, std::back_inserter(compared), &std::future<ProbeComparison>::get);
    return compared;
}

bool is_identical(const LogitsComparison& compared) {
    return std::ranges::none_of(
        compared, [](const ProbeComparison& each) { return each.first_difference().has_value(); });
}

Check judge_logits(const LogitsComparison& compared, const Tolerance& tolerance,
                   const std::string& text_note) {
    Check check{.kind = CheckKind::logits, .status = CheckStatus::passed};
    Totals totals;
    std::string perplexity;
    for (const ProbeComparison& each : compared) {
        totals.add(each);
        note_faults(check, each, tolerance);
        if (each.probe->purpose == Purpose::text) {
            perplexity = add_perplexity(check, each, text_note);
        }
    }
    set_figures(check, totals, tolerance);
    if (check.status == CheckStatus::passed) {
        check.summary = describe_pass(totals, tolerance);
    }
    check.summary += perplexity;
    return check;
}

void set_figure(Check& check, const std::string& name, double value) {
    if (std::isfinite(value)) {
        check.figures[name] = value;
    }
}

void set_fault(Check& check, CheckStatus status, const Probe& probe, int token, const std::string& what) {
    check.status = status;
    check.first_difference = probe.position(token);
    check.figures["failed_batch"] = std::int64_t{probe.batch};
    check.summary = fmt::format("at {}, from position {}: {}", probe.shape(), *check.first_difference, what);
}

} // namespace fuselab::bench
