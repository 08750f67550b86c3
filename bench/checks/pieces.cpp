#include "bench/checks/pieces.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace fuselab::bench {
namespace {

/// The evaluations of a probe that end at token `end`: a window's worth, after the others as a prompt.
Probe ending_at(Probe probe, int end, int micro_batch) {
    const int evaluation = std::min(probe.batch, micro_batch);
    const bool is_short = end <= 2 * rows_per_window;
    const int first = is_short ? 0 : (end - rows_per_window) / evaluation * evaluation;
    probe.prefix.insert(probe.prefix.end(), probe.tokens.begin(), probe.tokens.begin() + first);
    probe.tokens = Tokens(probe.tokens.begin() + first, probe.tokens.begin() + end);
    probe.rows = std::min({probe.rows, rows_per_window, probe.length()});
    return probe;
}

/// Single blocks give the sharpest limits. The other cuts are for the fusions that span two blocks, which do
/// not depend on the position, so a long prefix is not paid for again.
void add_every_cut(std::vector<CutProbe>& probes, Probe probe) {
    constexpr std::size_t long_prefix = 1024;
    probes.push_back({probe, Cut::block});
    if (probe.purpose == Purpose::long_prompt) {
        return;
    }
    if (probe.prefix.size() > long_prefix) {
        probe.prefix.clear();
    }
    probes.push_back({probe, Cut::attention});
    probes.push_back({probe, Cut::layer});
}

/// Whether a rounding may send a token of this piece to another expert, and so make its row differ grossly.
enum class Swaps {
    never,
    rarely, // the router reads the same input in both arms
    often,  // it reads the attention's result, or the attention reads the experts'
};

/// What lies between two cuts, and how each of its rows differs.
struct Piece {
    int first_block = 0;
    int last_block = 0;
    bool is_output = false; // the blocks, if any, are followed by the output's norm and matrix
    Swaps swaps = Swaps::never;
    int first_token = 0; // that gives a row
    std::vector<PieceDifference> rows;

    [[nodiscard]] bool has_blocks() const { return first_block <= last_block; }

    [[nodiscard]] std::string name() const {
        const auto block = [](int number) {
            return fmt::format("layer {}, {}", number / 2,
                               is_feed_forward(number) ? "feed-forward" : "attention");
        };
        if (is_output) {
            return has_blocks() ? block(first_block) + " to the output" : "the output";
        }
        if (first_block == last_block) {
            return block(first_block);
        }
        return first_block / 2 == last_block / 2 ? fmt::format("layer {}", first_block / 2)
                                                 : block(first_block) + " to " + block(last_block);
    }
};

/// Where only whole layers are cut, one that went unnoticed could lie before the output.
Swaps swaps_in(const Piece& piece, Cut cut, bool has_experts) {
    if (has_experts && piece.is_output && (cut != Cut::block || piece.has_blocks())) {
        return Swaps::often;
    }
    const int blocks = piece.last_block - piece.first_block + 1;
    if (!has_experts || blocks == 0 || (blocks == 1 && !is_feed_forward(piece.first_block))) {
        return Swaps::never;
    }
    return blocks == 1 ? Swaps::rarely : Swaps::often;
}

/// A shift of all logits can be most of their size, and no sampler sees it.
std::span<float> centred(std::span<float> sums) {
    const auto mean = static_cast<float>(std::accumulate(sums.begin(), sums.end(), 0.0) / fold_width);
    std::ranges::for_each(sums, [&](float& sum) { sum -= mean; });
    return sums;
}

/// The last layer need compute only the rows whose logits are wanted.
std::vector<Piece> pieces_of(const LogitRows& base, const LogitRows& patch, const CutProbe& asked,
                             bool has_experts) {
    const auto& [probe, cut] = asked;
    const std::vector<int>& cuts = base.cuts();
    const int last_layer = cuts.back() / 2;
    std::vector<Piece> pieces;
    for (std::size_t index = 0; index <= cuts.size(); ++index) {
        const bool is_output = index == cuts.size();
        Piece piece{.first_block = index == 0 ? 0 : cuts[index - 1] + 1,
                    .last_block = is_output ? 2 * last_layer + 1 : cuts[index],
                    .is_output = is_output};
        piece.swaps = swaps_in(piece, cut, has_experts);
        piece.first_token = piece.last_block / 2 == last_layer ? probe.token_of(0) : 0;
        const int rows = probe.length() - piece.first_token;
        const auto first_row = static_cast<std::int64_t>(index) * probe.length() + piece.first_token;
        Both<std::vector<float>> values{base.read(first_row, rows), patch.read(first_row, rows)};
        for (int row = 0; row < rows; ++row) {
            const auto folded = [&](Side side) {
                const std::span<float> sums = std::span(values[side]).subspan(row * fold_width, fold_width);
                return is_output ? centred(sums) : sums;
            };
            piece.rows.push_back(piece_difference(folded(Side::base), folded(Side::patch)));
        }
        pieces.push_back(std::move(piece));
    }
    return pieces;
}

/// The mean gain of rows that are right but for their scale. Rounding has no sign, and averages out.
class GainSum {
public:
    void add(const Piece& piece, double error_limit) {
        for (const PieceDifference& row : piece.rows) {
            if (row.error <= error_limit) {
                ++rows_;
                gains_ += row.gain;
                squared_errors_ += row.error * row.error;
            }
        }
    }

    [[nodiscard]] double mean() const { return rows_ == 0 ? 0 : gains_ / rows_; }

    /// The size of the mean beyond four standard errors. In a trained model a few columns hold most of a
    /// row, so a row counts as 16 independent values.
    [[nodiscard]] double certain() const {
        return rows_ == 0 ? 0 : std::max(0.0, std::abs(mean()) - 4 * std::sqrt(squared_errors_ / 16) / rows_);
    }

private:
    double rows_ = 0;
    double gains_ = 0;
    double squared_errors_ = 0;
};

/// Applies each rule to the pieces of one probe, the most specific first.
class PieceJudge {
public:
    PieceJudge(const Probe& probe, const Tolerance& tolerance, PieceFindings& findings)
        : probe_(probe), tolerance_(tolerance), findings_(findings) {}

    void judge(std::span<const Piece> pieces) {
        std::map<std::pair<bool, bool>, std::vector<const Piece*>> of_a_kind;
        std::map<Swaps, std::vector<const Piece*>> with_swaps;
        for (const Piece& piece : pieces) {
            judge_rows(piece);
            judge_windows(piece);
            of_a_kind[{piece.is_output, is_feed_forward(piece.last_block)}].push_back(&piece);
            with_swaps[piece.swaps].push_back(&piece);
        }
        judge_tokens(with_swaps[Swaps::rarely], 12, 0.5);
        judge_tokens(with_swaps[Swaps::often], 64, 0.125);
        for (const auto& [kind, alike] : of_a_kind) {
            judge_gains(alike);
        }
    }

private:
    void blame(const Piece& piece, int token, const std::string& what) {
        if (!findings_.fault) {
            findings_.fault = {&probe_, token,
                               piece.has_blocks() ? std::optional(piece.first_block / 2) : std::nullopt,
                               fmt::format("{}: {}", piece.name(), what)};
        }
    }

    void hold_to_limit(double error, const Piece& piece, int token) {
        findings_.error = std::max(findings_.error, error);
        if (error > tolerance_.piece_error) {
            blame(piece, token, fmt::format("error {:.3g} (limit {:.3g})", error, tolerance_.piece_error));
        }
    }

    /// Another expert gives another row, but one of much the same size.
    void judge_rows(const Piece& piece) {
        constexpr double gross_factor = 6;
        const double limit = gross_factor * tolerance_.piece_error;
        for (int row = 0; row < std::ssize(piece.rows); ++row) {
            const PieceDifference& difference = piece.rows[row];
            const bool is_other_size = difference.size_ratio < 0.25 || difference.size_ratio > 4;
            if (std::isinf(difference.error)) {
                blame(piece, piece.first_token + row, "the patch gives NaN or infinity");
            } else if (difference.error > limit && (piece.swaps == Swaps::never || is_other_size)) {
                blame(piece, piece.first_token + row,
                      fmt::format("error {:.3g} in one row (limit {:.3g})", difference.error, limit));
            }
        }
    }

    void judge_windows(const Piece& piece) {
        const int rows = static_cast<int>(piece.rows.size());
        if (piece.swaps == Swaps::often || rows < static_cast<int>(fewest_typical_rows)) {
            return;
        }
        const int size = std::min(rows_per_window, rows);
        for (int next = 0; next < rows; next += size / 2) {
            const int first = std::min(next, rows - size);
            std::vector<double> errors(size);
            std::ranges::transform(std::span(piece.rows).subspan(first, size), errors.begin(),
                                   &PieceDifference::error);
            const auto over =
                std::ranges::find_if(errors, [&](double e) { return e > tolerance_.piece_error; });
            hold_to_limit(quantile(errors, 0.5), piece,
                          piece.first_token + first + static_cast<int>(over - errors.begin()));
        }
    }

    /// Swaps come by chance, and a fault comes in every layer. So a few tokens are taken through all the
    /// pieces, until they give so many rows that chance cannot put all but `share` of them over the limit.
    void judge_tokens(std::span<const Piece* const> pieces, std::size_t least_rows, double share) {
        std::vector<double> errors;
        for (int token = probe_.length() - 1; token >= 0; --token) {
            for (const Piece* piece : pieces) {
                if (token >= piece->first_token) {
                    errors.push_back(piece->rows[token - piece->first_token].error);
                }
            }
            if (errors.size() >= least_rows) {
                hold_to_limit(quantile(std::exchange(errors, {}), share), *pieces.front(), token);
            }
        }
    }

    /// The rows of one piece share its keys and values, and so some of their rounding: its limit is wider.
    void judge_gains(std::span<const Piece* const> pieces) {
        constexpr double one_piece_factor = 3;
        GainSum all;
        std::vector<GainSum> each(pieces.size());
        for (std::size_t index = 0; index < pieces.size(); ++index) {
            all.add(*pieces[index], tolerance_.piece_error);
            each[index].add(*pieces[index], tolerance_.piece_error);
        }
        const double common = pieces.size() > 1 || !pieces.front()->has_blocks() ? all.certain() : 0;
        findings_.gain = std::max(findings_.gain, common);
        const bool all_are_off = common > tolerance_.piece_gain;
        const double limit = tolerance_.piece_gain * (all_are_off ? 1 : one_piece_factor);
        for (std::size_t index = 0; index < pieces.size(); ++index) {
            if ((all_are_off ? std::abs(each[index].mean()) : each[index].certain()) > limit) {
                blame(*pieces[index], pieces[index]->first_token,
                      fmt::format("its result is {:.2g}% too {} (limit {:.2g}%)",
                                  100 * std::abs(each[index].mean()),
                                  each[index].mean() > 0 ? "large" : "small", 100 * limit));
            }
        }
    }

    const Probe& probe_;
    const Tolerance& tolerance_;
    PieceFindings& findings_;
};

} // namespace

bool can_cut(const Properties& loaded) {
    return find<std::int64_t>(loaded, "fold") == fold_width;
}

std::vector<CutProbe> cut_probes_for(const LogitsComparison& compared, int micro_batch) {
    std::vector<CutProbe> probes;
    for (const ProbeComparison& each : compared) {
        if (each.rows.empty() || !each.first_difference()) {
            continue;
        }
        const Probe& probe = *each.probe;
        const auto worst = std::ranges::max_element(each.rows, {}, &RowDifference::error) - each.rows.begin();
        const int worst_token = probe.token_of(each.first_unsound.patch.value_or(static_cast<int>(worst)));
        const Probe last = ending_at(probe, probe.length(), micro_batch);
        if (probe.batch == 1 && worst_token < probe.length() - last.length()) {
            const int end = std::max(worst_token + rows_per_window / 2, rows_per_window);
            probes.push_back({ending_at(probe, end, micro_batch), Cut::block});
        }
        add_every_cut(probes, last);
    }
    return probes;
}

Outcome<std::vector<LogitRows>> fetch_pieces(Session& session, std::span<const CutProbe> probes) {
    std::vector<LogitRows> pieces;
    for (const auto& [probe, cut] : probes) {
        Outcome<LogitRows> rows = LogitRows::fetch(session, probe, cut);
        if (!rows) {
            Failure failure = rows.failure();
            failure.message += fmt::format(" (at {}, cut after each {})", probe.shape(), name_of(cut));
            return failure;
        }
        pieces.push_back(std::move(*rows));
    }
    return pieces;
}

int layers_in(std::span<const LogitRows> pieces) {
    return pieces.empty() ? 0 : pieces.front().cuts().back() / 2 + 1;
}

PieceFindings compare_pieces(std::span<const LogitRows> base, std::span<const LogitRows> patch,
                             std::span<const CutProbe> probes, const Tolerance& tolerance) {
    PieceFindings findings;
    for (std::size_t index = 0; index < probes.size(); ++index) {
        const Probe& probe = probes[index].probe;
        if (base[index].cuts() == patch[index].cuts()) {
            PieceJudge(probe, tolerance, findings)
                .judge(pieces_of(base[index], patch[index], probes[index], tolerance.has_experts));
        } else {
            findings.is_whole = false;
        }
    }
    return findings;
}

void add_findings(Check& check, const PieceFindings& findings, const Tolerance& tolerance) {
    set_figure(check, "layer_error", findings.error);
    set_figure(check, "layer_error_limit", tolerance.piece_error);
    set_figure(check, "layer_gain", findings.gain);
    set_figure(check, "layer_gain_limit", tolerance.piece_gain);
    if (const std::optional<PieceFault>& fault = findings.fault) {
        set_fault(check, CheckStatus::failed, *fault->probe, fault->token, fault->what);
        if (fault->layer) {
            check.figures["failed_layer"] = std::int64_t{*fault->layer};
        }
    } else if (check.status == CheckStatus::passed && findings.is_whole) {
        check.summary.insert(check.summary.find(": ") + 2,
                             fmt::format("a layer's error {:.2g} (limit {:.2g}); logits' ", findings.error,
                                         tolerance.piece_error));
    }
}

} // namespace fuselab::bench
