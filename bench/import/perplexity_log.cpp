#include "bench/import/perplexity_log.hpp"

#include "bench/core/encoding.hpp"
#include "bench/core/limits.hpp"
#include "bench/import/number.hpp"
#include "bench/import/record.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace fuselab::bench::imported {
namespace {

/// The number that `text` starts with.
std::optional<double> leading_number(std::string_view text) {
    text = trimmed(text);
    std::string word(text.substr(0, text.find_first_of(" \t%[(")));
    if (word.ends_with(',')) {
        word.pop_back();
    }
    return printed_number(word);
}

/// The last word of "6.5966 +/- 0.38006".
std::optional<double> uncertainty_in(std::string_view text) {
    text = trimmed(text);
    const std::size_t gap = text.rfind(' ');
    const std::optional<double> value =
        gap == std::string_view::npos ? std::nullopt : leading_number(text.substr(gap));
    return value && std::isfinite(*value) ? value : std::nullopt;
}

class PerplexityReader {
public:
    void take(std::string_view line, int number) {
        line_ = number;
        if (contains(line, "calculating perplexity over") ||
            (contains(line, "computing over ") && contains(line, " chunks"))) {
            runs_.push_back({line_});
        }
        take_chunks(line);
        take_estimate(line);
        take_statistic(line);
        take_error(line);
        require_at_most(runs_.size(), ImportLimits::rows, "the file", "rows");
    }

    std::vector<PerplexityRun> finish() { return std::move(runs_); }

private:
    /// The run that the line belongs to: the last one, unless that has the figure already.
    PerplexityRun& run(std::optional<double> PerplexityRun::* figure) {
        if (runs_.empty() || runs_.back().*figure) {
            runs_.push_back({line_});
        }
        return runs_.back();
    }

    /// "[1]8.3929,[2]12.2213,"
    void take_chunks(std::string_view line) {
        for (const std::string_view piece : split(line, "[")) {
            const std::size_t close = piece.find_first_not_of("0123456789");
            if (close == 0 || close == std::string_view::npos || piece[close] != ']' ||
                !contains(piece, ",")) {
                continue;
            }
            const std::string_view rest = piece.substr(close + 1);
            const std::string_view word = rest.ends_with(',') ? rest : rest.substr(0, rest.find(','));
            const std::optional<double> value = rest.starts_with(' ') ? std::nullopt : leading_number(word);
            if (value && (!runs_.empty() || piece.starts_with("1]"))) {
                require_at_most(++chunks_, ImportLimits::values, "the file", "values");
                run(&PerplexityRun::perplexity).chunks.push_back(*value);
            }
        }
    }

    /// "Final estimate: PPL = 6.5966 +/- 0.38006"; ik_llama.cpp names the chunks before the equals sign.
    void take_estimate(std::string_view line) {
        const std::size_t start = line.find("Final estimate: PPL");
        const std::size_t equals =
            start == std::string_view::npos ? std::string_view::npos : line.find(" = ", start);
        if (equals != std::string_view::npos) {
            PerplexityRun& current = run(&PerplexityRun::perplexity);
            const std::string_view figures = trimmed(line.substr(equals + 3));
            // Without the uncertainty after it, the number may have been cut short.
            current.perplexity = contains(figures, " ") ? leading_number(figures) : std::nullopt;
            current.uncertainty = uncertainty_in(figures);
        }
    }

    /// "Mean    KLD:  -0.000000 ±   0.000000"
    void take_statistic(std::string_view line) {
        using Figure = std::optional<double> PerplexityRun::*;
        constexpr std::array<std::pair<std::string_view, Figure>, 5> labels = {{
            {"meanpplq", &PerplexityRun::perplexity},
            {"meanpplbase", &PerplexityRun::base_perplexity},
            {"meankld", &PerplexityRun::mean_kld},
            {"maximumkld", &PerplexityRun::maximum_kld},
            {"sametopp", &PerplexityRun::same_top_percent},
        }};
        const std::size_t colon = line.rfind(':');
        const std::optional<double> value =
            colon == std::string_view::npos ? std::nullopt : leading_number(line.substr(colon + 1));
        for (const auto& [label, figure] : labels) {
            if (value && key_of(line.substr(0, colon)).ends_with(label)) {
                PerplexityRun& current = run(figure);
                current.*figure = value;
                if (figure == &PerplexityRun::perplexity) {
                    current.uncertainty = uncertainty_in(line.substr(colon + 1));
                }
            }
        }
    }

    void take_error(std::string_view line) {
        for (const std::string_view sign :
             {"you need at least", "Unexpected negative standard deviation", "failed reading log-probs",
              "failed reading n_vocab", "failed reading evaluation tokens", "inconsistent vocabulary",
              "does not look like a file containing log-probabilities", "kl_divergence: failed to open"}) {
            if (const std::size_t start = line.find(sign); start != std::string_view::npos) {
                run(&PerplexityRun::perplexity).error = trimmed(line.substr(start));
            }
        }
    }

    std::vector<PerplexityRun> runs_;
    std::size_t chunks_ = 0; // of all runs
    int line_ = 0;
};

} // namespace

bool PerplexityRun::failed() const {
    const auto is_broken = [](std::optional<double> value) { return value && !std::isfinite(*value); };
    return std::ranges::any_of(chunks, is_broken) || is_broken(perplexity) || is_broken(mean_kld) ||
           is_broken(maximum_kld);
}

std::string_view PerplexityRun::status() const {
    return failed() ? "failed" : finished() ? "finished" : "unfinished";
}

std::vector<PerplexityRun> read_perplexity_log(std::string_view bytes) {
    const std::string text = plain_text(bytes);
    PerplexityReader reader;
    int number = 0;
    for (const std::string_view line : split(text, "\n")) {
        reader.take(line, ++number);
    }
    return reader.finish();
}

} // namespace fuselab::bench::imported
