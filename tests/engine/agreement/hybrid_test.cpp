// The hybrids against llama.cpp, in F32, since quantization's noise would hide even a missing RoPE.
#include "bench/arms/drivers/llama_server.hpp"
#include "bench/arms/drivers/server_scenario.hpp"
#include "engine/runtime/speculation.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/engine/agreement/peer.hpp"
#include "tests/engine/support/edited_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <regex>

namespace fuselab::engine {
namespace {

/// Bounds on the typical error, in spreads of the logits. llama.cpp with an f16 cache rounds queries and
/// attention weights to f16 too; with an f32 cache it rounds nothing.
constexpr double half_cache_bound = 0.004;
constexpr double exact_bound = 1e-4;

class HybridAgreement : public WithLlamaCpp, public ::testing::WithParamInterface<const char*> {
protected:
    void SetUp() override {
        WithLlamaCpp::SetUp();
        if (IsSkipped()) {
            return;
        }
        write_synthetic_model(parse_synthetic_name(fmt::format("synth:{}:f32", GetParam())), model);
        std::minstd_rand random(1);
        std::ranges::generate(tokens, [&] { return static_cast<Token>(random() % ModelShape().vocabulary); });
    }

    [[nodiscard]] double error_of(const char* what, const Floats& logits, const Floats& reference) const {
        const Distances distances(logits, reference, tokens.size());
        std::printf("%s: typically %.1e spreads, at most %.1e\n", what, std::sqrt(distances.median()),
                    std::sqrt(distances.largest()));
        return std::sqrt(distances.median());
    }

    const std::filesystem::path model = folder / "model.gguf";
    std::vector<Token> tokens = std::vector<Token>(150 + decode_steps); // the prompt ends in a third chunk
};

TEST_P(HybridAgreement, AcrossChunksAndMicroBatchesAndAfterRollbacks) {
    const Floats usual = peer_logits(*load(model), tokens);
    const Floats exact = peer_logits(*load(model, DataType::f32), tokens);
    const Floats straight = engine_logits(model, tokens);
    EXPECT_LT(error_of("from an f16 cache", straight, usual), half_cache_bound);
    EXPECT_LT(error_of("from an f32 cache", straight, exact), exact_bound);

    // Each piece is followed by wrong tokens that are taken back: by evaluating again, from a checkpoint, or
    // by choosing a snapshot.
    Session session(model, {.layout = {.context = 256, .draft_depth = 3}, .micro_batch = 70},
                    test_hardware());
    Floats winding;
    for (const std::int64_t end : {63, 65, 150, 151, 160, 182}) {
        session.prefill(
            std::span(tokens).first(end).subspan(session.position()),
            [&](std::span<const float> rows) { winding.insert(winding.end(), rows.begin(), rows.end()); });
        if (end == 150) {
            session.checkpoint();
        }
        if (end > 150) {
            session.rewind(end - 1);
            session.verify(std::vector<Token>{tokens[end - 1], 5, 6, 7});
        } else {
            session.fill(std::vector<Token>(72, 5));
            session.decode(6);
        }
        session.rewind(end);
    }
    EXPECT_LT(error_of("after rollbacks", winding, exact), exact_bound);
}

TEST_P(HybridAgreement, LeavingOutRopeOrSwappingHeadsIsCaught) {
    const Floats reference = peer_logits(*load(model), tokens);
    const auto expect_caught = [&](const char* fault, const auto& plant) {
        EditedModel edited(model);
        plant(edited);
        edited.write(folder / "faulty.gguf");
        EXPECT_GT(error_of(fault, engine_logits(folder / "faulty.gguf", tokens), reference),
                  3 * half_cache_bound);
    };
    const auto swap_heads = [](EditedModel::Entry& matrix, std::int64_t first_row, std::int64_t head_width) {
        float* const first = &matrix.values[first_row * matrix.info.width];
        const std::int64_t head = head_width * matrix.info.width;
        std::swap_ranges(first, first + head, first + head);
    };
    expect_caught("no RoPE", [](EditedModel& edited) {
        edited.metadata.set_f32(*edited.metadata.text("general.architecture") + ".rope.scaling.factor",
                                1e30F);
    });
    expect_caught("swapped KV heads", [&](EditedModel& edited) {
        swap_heads(edited.entries.at("blk.3.attn_k.weight"), 0, 256);
        swap_heads(edited.entries.at("blk.3.attn_v.weight"), 0, 256);
    });
    expect_caught("swapped key heads of one delta-net", [&](EditedModel& edited) {
        for (const char* name : {"blk.2.attn_qkv.weight", "blk.2.ssm_conv1d.weight"}) {
            swap_heads(edited.entries.at(name), 0, 128);
            swap_heads(edited.entries.at(name), 256, 128);
        }
    });
}

// Random weights accept no draft, so the drafts themselves are compared, from the server's debug log.
TEST_P(HybridAgreement, TheMtpBlockDraftsWhatLlamaServerDrafts) {
    // Build 9222 feeds the block the hidden state from before the output's norm, and later builds the one
    // after it. With even weights in those norms the two differ only in a scale, which the block's own norm
    // removes.
    EditedModel edited(model);
    for (const char* name : {"output_norm.weight", "blk.4.nextn.shared_head_norm.weight"}) {
        std::ranges::fill(edited.entries.at(name).values, 5.0F);
    }
    edited.write(model);

    constexpr int rounds = 12;
    const std::vector<Token> prompt(tokens.begin(), tokens.begin() + 20);
    std::string log;
    const bench::Settings settings = {
        {"devices", std::string("CPU")}, {"threads", std::int64_t{1}}, {"flash_attention", false}};
    const auto server =
        bench::start_llama_server({.family = bench::Family::llama_cpp,
                                   .wrapper = {"sh", "-c", "exec \"$@\" --verbose", "sh"},
                                   .folder = test_data() / "llama-9222"},
                                  {.model = model,
                                   .settings = bench::with_scenario(settings, bench::ServerScenario{"mtp:3"}),
                                   .context = 64,
                                   .on_log = [&](std::string_view text) { log += text; }});
    ASSERT_TRUE(server->loaded()) << server->loaded().failure().message;
    ASSERT_TRUE(server->complete(std::vector<std::vector<Token>>{prompt}, rounds + 8));
    server->finish();
    std::vector<Token> theirs;
    const std::regex best(R"(draft candidate +0, pos +\d+: +(\d+))");
    for (std::sregex_iterator match(log.begin(), log.end(), best), end; match != end; ++match) {
        theirs.push_back(std::stoi((*match)[1]));
    }

    Session session(model, {.layout = {.context = 64, .draft_depth = 3}}, test_hardware());
    const std::span<const float> logits = session.prefill(prompt);
    auto next = static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
    std::vector<Token> ours;
    for (int round = 0; round < rounds; ++round) {
        std::ranges::copy(session.draft(next, 3), std::back_inserter(ours));
        next = speculate(session, next, 3).back();
    }
    ASSERT_GE(theirs.size(), ours.size());
    theirs.resize(ours.size());
    EXPECT_EQ(ours, theirs);
}

INSTANTIATE_TEST_SUITE_P(Agreement, HybridAgreement, ::testing::Values("tiny-hybrid", "tiny-hybrid-moe"),
                         [](const auto& each) { return each.index == 0 ? "dense" : "experts"; });

} // namespace
} // namespace fuselab::engine
