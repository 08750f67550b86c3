#include "bench/arms/workers/engine/greedy_tokenizer.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::ElementsAre;

engine::Metadata vocabulary(const std::string& kind, std::vector<std::string> pieces) {
    engine::Metadata model;
    model.set_text("tokenizer.ggml.model", kind);
    model.set_array("tokenizer.ggml.tokens", std::move(pieces));
    model.set_u32("tokenizer.ggml.bos_token_id", 0);
    return model;
}

TEST(GreedyTokenizer, TakesTheLongestPieceOfTheByteAlphabet) {
    EXPECT_THAT(tokenize_greedily(vocabulary("gpt2", {"<s>", "a", "ab", "Ġab", "Ċ", "Ã©"}), "aab ab\né"),
                ElementsAre(1, 2, 3, 4, 5));
}

TEST(GreedyTokenizer, SentencePiecesFallBackOnBytes) {
    EXPECT_THAT(tokenize_greedily(vocabulary("llama", {"<s>", "▁", "▁ab", "<0xC3>", "<0xA9>"}), "ab é"),
                ElementsAre(0, 2, 1, 3, 4));
    EXPECT_THROW(tokenize_greedily(vocabulary("bert", {"a"}), "a"), Error);
}

} // namespace
} // namespace fuselab::bench
