// The server check and served timing, on real llama-servers.
#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/serving.hpp"
#include "tests/bench/checks/real/conda.hpp"
#include "tests/built_program.hpp"

namespace fuselab::bench {
namespace {

class RealServer : public CondaTest {
protected:
    static Load load_for(const ServerScenario& scenario) {
        return {synthetic("synth:tiny:q4_0"), with_scenario({{"threads", std::int64_t{1}}}, scenario), 32};
    }

    static Check check(const Arm& base, const Arm& patch, const ServerScenario& scenario, int tokens = 24,
                       const std::string& model = {}) {
        Load load = load_for(scenario);
        load.model = model.empty() ? load.model : model;
        return check_serving({{&base, &patch}, load, start_session}, {.tokens = tokens});
    }
};

TEST_F(RealServer, TwoVersionsAgreeWithADraftModelOnSeveralSlots) {
    const Check served =
        check(llama_arm(5649), llama_arm(9222), {"draft:" + synthetic("synth:tiny:q4_0"), 2});
    EXPECT_EQ(served.status, CheckStatus::passed) << served.summary;
    EXPECT_GT(find<std::int64_t>(served.figures, "base_accepted"), 0);
    EXPECT_GT(find<std::int64_t>(served.figures, "patch_accepted"), 0);
}

TEST_F(RealServer, NgramSpeculationReallyDrafts) {
    if (!std::filesystem::exists(pretrained())) {
        GTEST_SKIP() << "the pretrained model is not in $FUSELAB_TEST_DATA";
    }
    // Random weights never repeat themselves.
    const ScratchFolder folder;
    const Check served =
        check(llama_arm(9222), llama_arm(9222), {"ngram", 1}, 2, quantized_pretrained(folder, "Q8_0"));
    EXPECT_EQ(served.status, CheckStatus::passed) << served.summary;
    EXPECT_GT(find<std::int64_t>(served.figures, "patch_drafted"), 0);
}

TEST_F(RealServer, AServerThatComputesSomethingElseFails) {
    Arm wrong = llama_arm(9222);
    wrong.environment["LLAMA_ARG_ROPE_FREQ_BASE"] = "10";
    EXPECT_EQ(check(llama_arm(9222), wrong, {}).status, CheckStatus::failed);
}

TEST_F(RealServer, SpeculationThatAModelOrAVersionLacksIsNotRun) {
    EXPECT_EQ(check(llama_arm(5649), llama_arm(9222), {"mtp", 1}).status, CheckStatus::not_run);
    EXPECT_EQ(check(llama_arm(9222), llama_arm(9222), {"mtp", 1}).status, CheckStatus::not_run);
}

TEST_F(RealServer, TheEngineAgreesWithAServerThatDraftsByMtp) {
    const Arm engine{.family = Family::engine, .command = {built_program("fuselab-engine-worker")}};
    const Check served = check(llama_arm(9222), engine, {"mtp:3", 1}, 8, synthetic("synth:tiny-hybrid:q4_0"));
    EXPECT_EQ(served.status, CheckStatus::passed) << served.summary;
    EXPECT_GT(find<std::int64_t>(served.figures, "base_drafted"), 0);
    EXPECT_GT(find<std::int64_t>(served.figures, "patch_drafted"), 0);
}

TEST_F(RealServer, TimesDecodeOnEverySlot) {
    const std::unique_ptr<Session> server = start_session(llama_arm(9222), load_for({"none", 2}));
    ASSERT_TRUE(server->loaded());
    const Outcome<double> seconds = server->time({.test = {.generate = 16}, .position = 16, .context = 32});
    EXPECT_TRUE(seconds) << seconds.failure().message;
    EXPECT_EQ(server->finish(), std::nullopt);
}

} // namespace
} // namespace fuselab::bench
