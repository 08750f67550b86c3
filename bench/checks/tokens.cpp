#include "bench/checks/tokens.hpp"

#include "bench/checks/row_math.hpp"
#include "bench/system/sha256.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

namespace fuselab::bench {
namespace {

void keep_earliest(std::optional<TokenPlace>& kept, TokenPlace place) {
    if (!kept || place.position < kept->position) {
        kept = place;
    }
}

/// The first position from `parting` on that the referee does not excuse.
std::optional<int> find_departure(const Tokens& prompt, const Tokens& generated, int parting,
                                  const Referee& referee, TokenComparison& result) {
    Probe replay{.tokens = prompt, .batch = 1, .rows = static_cast<int>(generated.size()) - parting};
    replay.tokens.insert(replay.tokens.end(), generated.begin(), generated.end() - 1);
    const Outcome<LogitRows> rows = LogitRows::fetch(*referee.base, replay);
    if (!rows) {
        return parting;
    }
    std::vector<int> strays;
    for (int row = 0; row < replay.rows; ++row) {
        std::vector<float> logits = rows->read(row);
        for (const std::size_t token : referee.banned) {
            if (token < logits.size()) {
                logits[token] = -std::numeric_limits<float>::infinity();
            }
        }
        const double below_top = shortfall(logits, generated[parting + row]);
        if (below_top > referee.tolerance.near_tie) {
            strays.push_back(parting + row);
        } else {
            result.widest_tie = std::max(result.widest_tie, below_top);
        }
    }
    if (std::ssize(strays) > referee.tolerance.strays_among(replay.rows)) {
        return strays.front();
    }
    result.strays += static_cast<int>(strays.size());
    return std::nullopt;
}

/// Of the ids in decimal, with a space between them and a newline after each generation.
std::string sha256_of(const Generations& generations) {
    std::string text;
    for (const Tokens& tokens : generations) {
        text += fmt::format("{}\n", fmt::join(tokens, " "));
    }
    return sha256(text);
}

} // namespace

Outcome<Generations> generate_all(Session& session, std::span<const Tokens> prompts, int tokens) {
    Generations generations;
    for (const Tokens& prompt : prompts) {
        Outcome<Tokens> generated = session.generate(prompt, tokens);
        if (!generated) {
            return generated.failure();
        }
        if (generated->empty()) {
            return Failure{Status::crashed, "it generated no token"};
        }
        generations.push_back(std::move(*generated));
    }
    return generations;
}

std::string TokenComparison::describe() const {
    const auto place = [](TokenPlace at) {
        return fmt::format("position {} of prompt {}", at.position, at.prompt);
    };
    if (!first_difference) {
        return "identical";
    }
    if (!departure) {
        const std::string swaps = strays == 0 ? "only" : fmt::format("and swaps of experts ({})", strays);
        return fmt::format("part at {}, at near-ties {}", place(*first_difference), swaps);
    }
    if (departure->position == first_difference->position) {
        return fmt::format("differ from {}", place(*departure));
    }
    return fmt::format("part at a near-tie at {}, and go wrong at {}", place(*first_difference),
                       place(*departure));
}

TokenComparison compare_tokens(std::span<const Tokens> prompts, const Generations& reference,
                               const Generations& candidate, const Referee& referee) {
    TokenComparison result;
    for (int prompt = 0; prompt < std::ssize(candidate); ++prompt) {
        const Tokens& generated = candidate[prompt];
        if (generated == reference[prompt]) {
            continue;
        }
        const auto parting =
            static_cast<int>(std::ranges::mismatch(generated, reference[prompt]).in1 - generated.begin());
        keep_earliest(result.first_difference, {prompt, parting});
        const bool can_be_excused = referee.base != nullptr && generated.size() == reference[prompt].size();
        const std::optional<int> departure =
            can_be_excused ? find_departure(prompts[prompt], generated, parting, referee, result) : parting;
        if (departure) {
            keep_earliest(result.departure, {prompt, *departure});
        }
    }
    return result;
}

Check check_of_tokens(CheckKind kind, std::span<const Tokens> prompts, const Generations& base,
                      const Generations& patch, const TokenComparison& compared) {
    const std::int64_t length = std::ssize(base.back());
    Check check{.kind = kind,
                .status = compared.departure ? CheckStatus::failed : CheckStatus::passed,
                .figures = {{"prompts", std::ssize(base)},
                            {"tokens", length},
                            {"positions", std::ssize(prompts.back()) + length},
                            {"base_sha256", sha256_of(base)},
                            {"patch_sha256", sha256_of(patch)}}};
    check.summary = fmt::format("{} x {} tokens {}; sha256 {:.12}", base.size(), length, compared.describe(),
                                sha256_of(base));
    if (compared.first_difference) {
        check.first_difference = compared.first_difference->position;
        check.summary += fmt::format(" -> {:.12}", sha256_of(patch));
    }
    if (compared.departure) {
        check.figures["wrong_from"] = std::int64_t{compared.departure->position};
    } else if (compared.first_difference) {
        check.figures["widest_tie"] = compared.widest_tie;
    }
    return check;
}

} // namespace fuselab::bench
