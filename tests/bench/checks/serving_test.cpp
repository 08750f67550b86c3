// The rules of the server check on scripted servers, and the flags that each age of llama-server is given.
#include "bench/arms/drivers/llama_server_flags.hpp"
#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/serving.hpp"
#include "tests/bench/checks/scripted_model.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using enum CheckStatus;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct ServerScript {
    ScriptedArm speculating; // the model that it serves while it speculates
    bool drafts = true;
    int tokens_short = 0;
    std::vector<Token> banned;
};

class ScriptedServer : public ServerSession {
public:
    ScriptedServer(const ServerScript& script, bool speculates, int start)
        : script_(speculates ? script : ServerScript{.drafts = false}), model_(script_.speculating, start) {}

    Outcome<Properties> loaded() override { return model_.loaded(); }
    Outcome<double> time(const Work& work) override { return model_.time(work); }

    Outcome<std::vector<Completion>> complete(std::span<const std::vector<Token>> prompts,
                                              int tokens) override {
        std::vector<Completion> completions;
        for (const std::vector<Token>& prompt : prompts) {
            completions.push_back({.tokens = *model_.generate(prompt, tokens - script_.tokens_short),
                                   .banned = script_.banned,
                                   .drafted = script_.drafts ? 10 : 0});
        }
        return completions;
    }

private:
    ServerScript script_;
    ScriptedModel model_;
};

Check check_of(const ServerScript& base, const ServerScript& patch, const CheckOptions& options = {}) {
    const Both<Arm> arms{{.text = "base"}, {.text = "patch"}};
    int starts = 0;
    const auto start_worker = [](const Arm&, const Load&) {
        return std::make_unique<ScriptedModel>(ScriptedArm{}, 0);
    };
    const auto start_server = [&](const Arm& arm, const Load& load) {
        return std::make_unique<ScriptedServer>(arm.text == "base" ? base : patch,
                                                server_scenario(load.settings)->speculates(), starts++);
    };
    return check_serving({{&arms.base, &arms.patch},
                          {.settings = with_scenario({}, ServerScenario{"ngram", 2})},
                          start_worker},
                         options, start_server);
}

const ServerScript wrong{
    {[](std::vector<float>& logits, const Step& step) { logits[3] += step.position == 41 ? 99 : 0; }}};

TEST(ServerCheck, PassesWhenBothDraftAndAgree) {
    const Check check = check_of({}, {.tokens_short = 2});
    EXPECT_EQ(check.status, passed);
    EXPECT_EQ(find<std::int64_t>(check.figures, "patch_drafted"), 40);
    EXPECT_EQ(find<bool>(check.figures, "same_as_plain_decoding"), true);
}

TEST(ServerCheck, SpeculationThatNeverDraftedProvesNothing) {
    EXPECT_EQ(check_of({}, {.drafts = false}).status, not_run);
}

TEST(ServerCheck, WrongTokensAreThePatchsUnlessTheBaseHasThemToo) {
    EXPECT_EQ(check_of({}, wrong).status, failed);
    EXPECT_EQ(check_of({}, wrong).first_difference, 10);
    EXPECT_EQ(check_of(wrong, wrong).status, preexisting);
    const ServerScript erratic{
        {[](std::vector<float>& logits, const Step& step) { logits[step.start] += 99; }}};
    EXPECT_EQ(check_of(erratic, erratic).status, flaky);
}

TEST(ServerCheck, AnArmThatWasNotToldOfABanIsComparedUpToItsFirstBannedToken) {
    ServerScript told = wrong;
    told.banned = {3};
    EXPECT_EQ(check_of({.banned = {3}}, wrong).status, passed);
    EXPECT_EQ(check_of({.banned = {3}}, told).status, failed);
}

TEST(ServerCheck, TheBasesWorkerExcusesNearTies) {
    const ServerScript rounded{{[](std::vector<float>& logits, const Step&) { logits[1] += 0.002F; }}};
    EXPECT_EQ(check_of({}, rounded).status, passed);
    EXPECT_EQ(check_of({}, rounded, {.parity = Parity::exact}).status, failed);
}

TEST(ServerCheck, EachDecodeCellOfTwoBuildsIsServedInEachScenario) {
    const std::vector<Arm> arms{
        {.family = Family::llama_cpp}, {.family = Family::llama_cpp}, {.family = Family::engine}};
    const std::vector<Cell> cells{{.id = 1, .arms = {0, 1}, .test = {.prompt = 8}},
                                  {.id = 2, .arms = {0, 1}, .test = {.generate = 8}, .is_control = true},
                                  {.id = 3, .arms = {0, 2}, .test = {.generate = 8}}};
    EXPECT_TRUE(served_cells(cells, arms, {}).empty());
    const std::vector<Cell> served = served_cells(cells, arms, {.kinds = {CheckKind::server}});
    ASSERT_EQ(served.size(), 4);
    EXPECT_EQ(served.back().id, 7);
    EXPECT_TRUE(served.back().is_control);
    EXPECT_EQ(served.back().settings, with_scenario({}, ServerScenario{"ngram", 4}));
}

TEST(ServerCheck, TheEngineIsServedWithMtpAndForcedOnlyAgainstItselfOnRandomWeights) {
    const Arm engine{.family = Family::engine};
    const Arm llama{.family = Family::llama_cpp};
    const auto served = [&](const Arm& base, const char* model, const char* speculation) {
        const auto scenarios =
            scenarios_for({&base, &engine}, model, {.speculations = {"ngram", speculation}});
        return scenarios.size() == 1 && scenarios.front().slots == 1 ? scenarios.front().speculation : "";
    };
    EXPECT_EQ(served(engine, "synth:tiny-hybrid:q4_0", "mtp:3"), "mtp:3:75%");
    EXPECT_EQ(served(engine, "synth:tiny-hybrid:q4_0", "mtp:3:0%"), "mtp:3:0%");
    EXPECT_EQ(served(engine, "trained.gguf", "mtp"), "mtp:7");
    EXPECT_EQ(served(llama, "synth:tiny-hybrid:q4_0", "mtp:3"), "mtp:3");
    EXPECT_EQ(served(Arm{}, "trained.gguf", "mtp:3"), "");
}

std::string flags_for(const std::string& speculation, std::string_view help) {
    const Settings settings{{"tensor_split", std::string("3/1")}, {"flash_attention", true}};
    const auto flags = llama_server_flags(with_scenario(settings, ServerScenario{speculation, 2}), 100, help);
    return flags ? fmt::to_string(fmt::join(*flags, " ")) : flags.failure().message;
}

TEST(ServerFlags, FollowTheVersionsOwnHelp) {
    constexpr std::string_view old_help = "--flash-attn   enable\n--draft-max, --draft N\n";
    constexpr std::string_view new_help =
        "--flash-attn [on|off|auto]\n--spec-draft-n-max N\n--spec-type none,draft-simple,draft-mtp\n";
    EXPECT_THAT(flags_for("draft:/a/b.gguf", old_help),
                AllOf(HasSubstr("--ctx-size 200"), HasSubstr("--tensor-split 3,1"),
                      HasSubstr("--flash-attn --model-draft /a/b.gguf"), HasSubstr("--draft-max")));
    EXPECT_THAT(flags_for("mtp", new_help),
                AllOf(HasSubstr("--flash-attn on"), HasSubstr("--spec-type draft-mtp"),
                      Not(HasSubstr("--draft-max"))));
    EXPECT_THAT(flags_for("mtp:3", new_help), HasSubstr("--spec-draft-n-max 3"));
    EXPECT_EQ(flags_for("mtp:3:75%", new_help), "its llama-server has no speculation 'mtp:3:75%'");
    EXPECT_EQ(flags_for("mtp", old_help), "its llama-server has no speculation 'mtp'");
}

} // namespace
} // namespace fuselab::bench
