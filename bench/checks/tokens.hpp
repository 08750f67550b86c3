// Compares greedy generations. Two honest arms can part where two tokens all but tie, and then never meet
// again, so a generation that parts is fed to the base: each of its tokens must be one that the base, given
// the same text so far, puts at the top or next to it.
#pragma once

#include "bench/checks/logit_rows.hpp"
#include "bench/checks/tolerance.hpp"
#include "bench/core/check.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// One for each prompt.
using Generations = std::vector<Tokens>;

Outcome<Generations> generate_all(Session& session, std::span<const Tokens> prompts, int tokens);

struct TokenPlace {
    int prompt = 0;
    int position = 0; // among the generated tokens
};

struct TokenComparison {
    std::optional<TokenPlace> first_difference;
    std::optional<TokenPlace> departure; // the first token that no near-tie explains
    double widest_tie = 0;               // in spreads of the base's logits
    int strays = 0;                      // tokens beyond a near-tie, which a model with experts is allowed

    /// "part at token 300 of prompt 2", and what came of that.
    [[nodiscard]] std::string describe() const;
};

/// Who decides on near-ties. Without a session every difference is a departure.
struct Referee {
    Session* base = nullptr;
    Tolerance tolerance;
    Tokens banned; // which the arms were told not to choose
};

/// `candidate` may cover only the first prompts.
TokenComparison compare_tokens(std::span<const Tokens> prompts, const Generations& reference,
                               const Generations& candidate, const Referee& referee);

/// Passed or failed, with both sums and how far it looked.
Check check_of_tokens(CheckKind kind, std::span<const Tokens> prompts, const Generations& base,
                      const Generations& patch, const TokenComparison& compared);

} // namespace fuselab::bench
