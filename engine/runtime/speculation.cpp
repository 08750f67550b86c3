#include "engine/runtime/speculation.hpp"

#include <algorithm>

namespace fuselab::engine {

std::vector<Token> speculate(Session& session, Token next, std::int64_t depth, const ForcedDrafts& forced) {
    const std::int64_t start = session.position();
    const std::span<const Token> drafts =
        session.draft(next, std::min(depth, session.layout().context - start - 1));
    std::vector<Token> tokens = {next};
    for (std::size_t i = 0; i < drafts.size(); ++i) {
        tokens.push_back(i < forced.tokens.size() ? forced.tokens[i] : drafts[i]);
    }

    // A deep round is verified in pieces, up to the one with the first wrong draft.
    const std::int64_t piece = session.layout().verified_tokens();
    std::span<const Token> choices;
    for (std::int64_t i = 0;; ++i) {
        if (i % piece == 0) {
            choices = session.verify(std::span(tokens).subspan(i, std::min(piece, std::ssize(tokens) - i)));
        }
        const Token choice = choices[i % piece];
        if (i + 1 == std::ssize(tokens) ||
            (forced.accepted ? i == *forced.accepted : choice != tokens[i + 1])) {
            session.rewind(start + i + 1);
            tokens.resize(i + 1);
            tokens.erase(tokens.begin());
            tokens.push_back(choice);
            return tokens;
        }
    }
}

} // namespace fuselab::engine
