// The engine against llama.cpp on a trained model, whose activations have outliers that random ones lack.
#include "tests/engine/agreement/peer.hpp"

#include <algorithm>
#include <cstdio>

namespace fuselab::engine {
namespace {

constexpr const char* passage =
    "The lighthouse keeper climbed the stairs every evening at sunset. He cleaned the great lens, filled the "
    "lamp "
    "with oil, and wrote the weather in a small green book. One night in November the wind rose so quickly "
    "that "
    "he could not close the door, and far out on the water he saw a ship with no sails.";

class PretrainedAgreement : public WithLlamaCpp {
protected:
    void SetUp() override {
        WithLlamaCpp::SetUp();
        if (!IsSkipped() && !exists(bf16)) {
            GTEST_SKIP() << "needs " << bf16 << ", which fetch_pretrained.py downloads";
        }
    }

    /// No formula gives the rounding error of such a model, so llama.cpp's own is the yardstick: its distance
    /// from itself on the same weights widened to f32, where it rounds no activation.
    void expect_agreement(const std::filesystem::path& model) {
        const auto peer = load(model);
        const std::vector<Token> tokens = *peer->tokenize(passage);
        const Floats exact =
            peer_logits(*load(requantized(model, "F32")), tokens, static_cast<int>(tokens.size()));
        const Distances own(peer_logits(*peer, tokens, 1), exact, tokens.size());
        const Floats ours = engine_logits(model, tokens);
        const Distances from_exact(ours, exact, tokens.size());
        const Distances from_peer(ours, peer_logits(*peer, tokens), tokens.size());
        std::printf("medians: llama.cpp from exact %.1e, the engine from exact %.1e, between them %.1e "
                    "(largest %.1e)\n",
                    own.median(), from_exact.median(), from_peer.median(), from_peer.largest());
        // An equally good engine is as far from exact, and twice as far from its peer. Each gets a margin
        // of 2.
        EXPECT_LT(from_exact.median(), 2 * own.median());
        EXPECT_LT(from_peer.median(), 4 * own.median());
        EXPECT_LT(from_peer.largest(), 10 * own.largest());
    }

    const std::filesystem::path bf16 = test_data() / "smollm2-135m-bf16.gguf";
};

TEST_F(PretrainedAgreement, InBf16) {
    expect_agreement(bf16);
}

TEST_F(PretrainedAgreement, InQ8) {
    expect_agreement(requantized(bf16, "Q8_0"));
}

TEST_F(PretrainedAgreement, InQ4) {
    expect_agreement(requantized(bf16, "Q4_0"));
}

/// Its width of 576 is no multiple of 256, so most matrices fall back on other types.
TEST_F(PretrainedAgreement, InQ4KMedium) {
    expect_agreement(requantized(bf16, "Q4_K_M"));
}

/// Both engines would agree on a file that was converted wrongly, too.
TEST_F(PretrainedAgreement, TheEngineKnowsTheCapitalOfFrance) {
    const auto peer = load(bf16);
    const auto tokens = peer->tokenize("The capital of France is Paris");
    Session engine(bf16, {.layout = {.context = 16}, .micro_batch = 16}, open_hardware({.devices = "CPU"}));
    const std::span<const float> logits = engine.prefill(std::span(*tokens).first(tokens->size() - 1));
    EXPECT_EQ(std::ranges::max_element(logits) - logits.begin(), tokens->back());
}

} // namespace
} // namespace fuselab::engine
