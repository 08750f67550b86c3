// Recurrent state through resets, checkpoints and rollbacks, and drafts that are verified against it.
#include "engine/runtime/speculation.hpp"
#include "tests/engine/runtime/model_test.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>

namespace fuselab::engine {
namespace {

using enum SyntheticArchitecture;
using Tokens = std::vector<Token>;

Settings drafting(std::int64_t depth, DataType cache = DataType::f16) {
    return {.layout = {.context = 64, .cache_type = cache, .draft_depth = depth}, .micro_batch = 16};
}

Values next_logits(Session& session) {
    const std::span<const float> row = session.decode(7);
    return {row.begin(), row.end()};
}

Token best_of(std::span<const float> logits) {
    return static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
}

/// To the end of the context.
Tokens decoded_greedily(Session& session, const Tokens& prompt) {
    Tokens tokens = {best_of(session.prefill(prompt))};
    while (session.position() < session.layout().context) {
        tokens.push_back(best_of(session.decode(tokens.back())));
    }
    return tokens;
}

class SequenceState : public ModelTest {
protected:
    void SetUp() override {
        ModelTest::SetUp();
        make(small_model(qwen35, DataType::q4_0));
    }

    /// Whether it had to evaluate anything.
    static bool rewinds_with_work(Session& session, std::int64_t position) {
        session.take_launches();
        session.rewind(position);
        EXPECT_EQ(session.position(), position);
        return !session.take_launches().empty();
    }
};

TEST_P(SequenceState, RewindingAnywhereForgetsLaterTokens) {
    Session session = open(drafting(0));
    for (const std::int64_t position : {1, 8, 16, 21, 39}) {
        SCOPED_TRACE(position);
        session.rewind(0);
        session.fill(some_tokens(position));
        const Values expected = next_logits(session);
        session.rewind(0);
        session.fill(some_tokens(40));
        session.decode(3);
        session.rewind(position);
        expect_same_logits(next_logits(session), expected, session.model(), tolerance::quantized_model);
    }
}

TEST_P(SequenceState, AResetAndACheckpointCostNothingAndChangeNoBit) {
    Session session = open(drafting(0));
    const Values at_start = next_logits(session);
    session.fill(some_tokens(19));
    session.checkpoint();
    const Values at_checkpoint = next_logits(session);
    for (int round = 0; round < 2; ++round) {
        session.fill(some_tokens(40));
        EXPECT_FALSE(rewinds_with_work(session, 20));
        EXPECT_EQ(next_logits(session), at_checkpoint);
    }
    EXPECT_FALSE(rewinds_with_work(session, 0));
    EXPECT_EQ(next_logits(session), at_start);
}

TEST_P(SequenceState, ACheckpointThatWasRewoundPastIsNotUsedForOtherTokens) {
    Session session = open(drafting(0));
    const Tokens others(12, 5);
    session.fill(others);
    const Values expected = next_logits(session);
    session.rewind(0);
    session.fill(some_tokens(12));
    session.checkpoint();
    session.rewind(0);
    session.fill(Tokens(15, 5));
    EXPECT_TRUE(rewinds_with_work(session, 12));
    EXPECT_EQ(next_logits(session), expected);
}

TEST_P(SequenceState, EachVerifiedTokenLeavesTheStateThatDecodingWould) {
    for (const bool experts : {false, true}) {
        make(small_model(experts ? qwen35moe : qwen35, DataType::q4_0, experts));
        Session plain = open(drafting(0));
        Session session = open(drafting(7));
        const Tokens tokens = some_tokens(8);
        for (std::int64_t kept = 1; kept <= 8; ++kept) {
            SCOPED_TRACE(kept);
            plain.rewind(0);
            session.rewind(0);
            plain.fill(some_tokens(11));
            session.fill(some_tokens(11));
            Tokens choices;
            for (const Token token : std::span(tokens).first(kept)) {
                choices.push_back(best_of(plain.decode(token)));
            }
            const auto verified =
                session.verify(std::span(tokens).first(std::min<std::int64_t>(kept + 2, 8)));
            EXPECT_THAT(choices, testing::ElementsAreArray(verified.first(kept)));
            EXPECT_FALSE(rewinds_with_work(session, 11 + kept));
            EXPECT_EQ(next_logits(session), next_logits(plain));
        }
    }
}

// Random weights draft nothing right, so true tokens are planted among the drafts.
TEST_P(SequenceState, SpeculationGivesTheTokensOfPlainDecodingAtAnyDepth) {
    const Tokens prompt = some_tokens(21);
    for (const bool experts : {false, true}) {
        make(small_model(experts ? qwen35moe : qwen35, DataType::q4_0, experts));
        const DataType cache = experts || lacks(drafting(0, DataType::q4_0)) ? DataType::f16 : DataType::q4_0;
        Session plain = open(drafting(0, cache));
        const Tokens expected = decoded_greedily(plain, prompt);
        for (const std::int64_t depth : {1, 3, 7, 11}) {
            SCOPED_TRACE(fmt::format("depth {}", depth));
            Session session = open(drafting(depth, cache));
            Tokens tokens = {best_of(session.prefill(prompt))};
            for (std::int64_t right = depth; tokens.size() < expected.size();
                 right = (right + depth - 1) % (depth + 1)) {
                const std::span<const Token> rest = std::span(expected).subspan(tokens.size());
                const std::span<const Token> planted = rest.first(std::min(right, std::ssize(rest) - 1));
                const Tokens more = speculate(session, tokens.back(), depth, {.tokens = planted});
                ASSERT_GT(more.size(), planted.size());
                tokens.insert(tokens.end(), more.begin(), more.end());
            }
            EXPECT_EQ(tokens, expected);
        }
    }
}

TEST_P(SequenceState, DraftsDependOnTheTokensAndNotOnTheWayThere) {
    const Tokens tokens = some_tokens(23);
    const auto drafts_of = [](Session& session) {
        const std::span<const Token> drafts = session.draft(9, 5);
        return Tokens(drafts.begin(), drafts.end());
    };
    Session straight = open(drafting(3));
    for (const Token token : tokens) {
        straight.decode(token);
    }
    const Tokens expected = drafts_of(straight);
    EXPECT_EQ(drafts_of(straight), expected);

    Session winding = open(drafting(3));
    while (winding.position() < std::ssize(tokens)) {
        const std::span<const Token> rest = std::span(tokens).subspan(winding.position());
        const std::int64_t right = std::min(winding.position() % 4, std::ssize(rest) - 1);
        speculate(winding, rest[0], 3, {rest.subspan(1, right), right});
    }
    winding.checkpoint();
    EXPECT_EQ(drafts_of(winding), expected);
    winding.fill(some_tokens(20));
    EXPECT_NE(drafts_of(winding), expected);
    winding.rewind(23);
    EXPECT_EQ(drafts_of(winding), expected);
}

TEST_P(SequenceState, DraftsWorkUnderEverySplit) {
    for (const SplitMode mode : {SplitMode::layer, SplitMode::tensor}) {
        Settings settings = drafting(0);
        settings.layout.context = 24;
        settings.layout.split.mode = mode;
        Session plain = open(settings, 2);
        const Tokens expected = decoded_greedily(plain, some_tokens(20));
        settings.layout.draft_depth = 3;
        Session session = open(settings, 2);
        session.fill(some_tokens(20));
        EXPECT_THAT(speculate(session, expected[0], 3, {std::span(expected).subspan(1)}),
                    testing::ElementsAreArray(std::span(expected).subspan(1)));
    }
}

TEST_P(SequenceState, DraftsAreRefusedWithoutTheBlockOrTheRoom) {
    const auto says = [](const char* words) {
        return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
    };
    EXPECT_THAT([&] { open(drafting(0)).draft(1, 3); }, says("no MTP block"));
    EXPECT_THAT([&] { open(drafting(3)).draft(1, 65); }, says("do not fit a context of 64"));
    EXPECT_THAT([&] { open(drafting(3)).verify(some_tokens(5)); }, says("up to 4 tokens"));
    EXPECT_THAT([&] { static_cast<void>(open(drafting(-1))); }, says("cannot draft -1"));
}

FUSELAB_ON_EVERY_BACKEND(SequenceState);

// A slot stands for the tokens that its snapshot has seen.
TEST(Sequence, TheSlotInUseAlwaysHoldsExactlyTheTokensSoFar) {
    Random random(5);
    const Layout layout{.checkpoints = 2, .draft_depth = 3};
    Sequence sequence(layout.slots(), layout.checkpoints);
    std::map<std::int32_t, Tokens> held = {{Sequence::zeros, {}}};
    const auto append = [&](const Tokens& tokens, std::int64_t snapshots) {
        const std::span<const std::int32_t> slots = sequence.claim_slots(snapshots);
        for (std::int64_t i = 1; i <= snapshots; ++i) {
            Tokens& seen = held[slots[i]] = held.at(slots[0]);
            seen.insert(seen.end(), tokens.begin(), tokens.end() - (snapshots - i));
        }
        sequence.advance(tokens);
    };
    Tokens expected;
    for (Token step = 0; step < 2000; ++step) {
        if (const std::int64_t action = random.below(6); action < 3) {
            const Tokens tokens(1 + random.below(6), step);
            append(tokens, 1 + random.below(std::min(std::ssize(tokens), layout.verified_tokens())));
            expected.insert(expected.end(), tokens.begin(), tokens.end());
        } else if (action == 3) {
            sequence.checkpoint();
        } else {
            expected.resize(std::max<std::int64_t>(0, std::ssize(expected) - random.below(12)));
            if (const Tokens again = sequence.roll_back(std::ssize(expected)); !again.empty()) {
                append(again, 1);
            }
        }
        ASSERT_EQ(held.at(sequence.slot()), expected) << "at step " << step;
        ASSERT_TRUE(std::ranges::equal(sequence.tokens(), expected));
    }
}

} // namespace
} // namespace fuselab::engine
