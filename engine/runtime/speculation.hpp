// One round of greedy decoding with drafts: draft, verify, and roll back what was wrong.
#pragma once

#include "engine/runtime/session.hpp"

#include <optional>
#include <span>
#include <vector>

namespace fuselab::engine {

/// Stands in for the model's own luck, to test or to time a round. All the work is still done.
struct ForcedDrafts {
    std::span<const Token> tokens;        // take the place of as many of the first drafts
    std::optional<std::int64_t> accepted; // this many drafts pass, whatever the trunk says
};

/// Appends `next` and those of up to `depth` drafts that prove right. Returns the tokens that follow `next`:
/// these drafts, then one more, which is not yet appended. They are the very tokens that decoding one at a
/// time would give.
std::vector<Token> speculate(Session& session, Token next, std::int64_t depth,
                             const ForcedDrafts& forced = {});

} // namespace fuselab::engine
