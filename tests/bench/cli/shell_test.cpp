#include "bench/core/shell_words.hpp"
#include "tests/bench/cli/fuselab_program.hpp"

#include <regex>

namespace fuselab::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class InAShell : public FuselabProgram {
protected:
    /// Runs a bash script in which `fuselab` is the program.
    [[nodiscard]] Captured bash(const std::string& script, const std::string& argument = "") const {
        Command shell = command("");
        const std::filesystem::path program = shell.arguments.front();
        shell.arguments = {"bash", "-c", "PATH=$1:$PATH; " + script, "bash", program.parent_path(), argument};
        return capture(shell);
    }

    /// What bash offers when Tab is pressed at the end of the line.
    [[nodiscard]] std::vector<std::string> offered(const std::string& line) const {
        return split_words(bash("source <(fuselab completion bash); COMP_LINE=$2; COMP_POINT=${#2}; "
                                "_fuselab fuselab; echo \"${COMPREPLY[@]}\"",
                                "fuselab " + line)
                               .output);
    }
};

TEST_F(InAShell, TabCompletesCommandsFlagsAndValues) {
    EXPECT_THAT(offered("c"), ElementsAre("cache", "calibrate", "census", "check", "compare", "completion"));
    EXPECT_THAT(offered("--db x.db run --expect-f"), ElementsAre("--expect-fewer", "--expect-fires"));
    EXPECT_THAT(offered("show --format "), ElementsAre("json", "markdown", "text"));
    EXPECT_THAT(offered("run -sm t"), ElementsAre("tensor"));
    EXPECT_THAT(offered("run --patch g"), ElementsAre("gbench:", "git:"));
    EXPECT_THAT(offered("cache p"), ElementsAre("prune"));
    EXPECT_THAT(offered("run ab"), ElementsAre("ablation"));
    EXPECT_THAT(offered("show --format=j"), ElementsAre("json"));
    EXPECT_THAT(offered("run --checks tokens,l"), ElementsAre("tokens,logits"));
    EXPECT_THAT(offered("history --verdict w"), ElementsAre("wrong"));
}

TEST_F(InAShell, TabReplacesOnlyWhatFollowsTheLastColon) {
    EXPECT_THAT(offered("run --base engine:all,-ro"), ElementsAre("all,-rope_store"));
    EXPECT_THAT(offered("model make synth:tiny:q8"), ElementsAre("q8_0"));
}

TEST_F(InAShell, TabLeavesFilesToTheShell) {
    EXPECT_THAT(offered("run -m "), IsEmpty());
    EXPECT_THAT(offered("run --patch dir:bu"), IsEmpty());
    EXPECT_THAT(offered("import "), IsEmpty());
}

TEST_F(InAShell, EveryCommandForPeopleHasHelpWithExamples) {
    for (const std::string& name : offered("")) {
        if (name != "help") {
            const Captured help = fuselab("help " + name);
            EXPECT_THAT(help.output, HasSubstr("Examples:")) << name;
            EXPECT_EQ(help.output, fuselab(name + " --help").output);
        }
    }
    EXPECT_THAT(fuselab("help bisect").output, HasSubstr("bisect [OPTIONS] [GOOD BAD...]"));
    EXPECT_THAT(
        fuselab("help run").output,
        HasSubstr("\n  fuselab run --patch dir:build --base-env GGML_CUDA_DISABLE_FUSION=1 -m model.gguf\n"));
    EXPECT_TRUE(std::regex_match(fuselab("--version").output, std::regex(R"(fuselab \d+\.\d+\.\d+\n)")));
}

TEST_F(InAShell, ColourIsForATerminalThatDoesNotRefuseIt) {
    const std::string run = "run -m any --patch-env SECONDS_EACH=0.08 --patch " + scripted_worker();
    const Captured piped = fuselab(run);
    EXPECT_THAT(piped.output, HasSubstr("faster"));
    EXPECT_EQ((piped.output + piped.errors).find_first_of("\x1b\r"), std::string::npos);

    if (!find_program("script", {})) {
        GTEST_SKIP() << "a terminal needs script(1)";
    }
    const auto on_terminal = [&](const std::string& variables) {
        return bash("env -u NO_COLOR " + variables + " script -qec 'fuselab show' /dev/null").output;
    };
    EXPECT_THAT(on_terminal("TERM=xterm"), HasSubstr("\x1b["));
    for (const char* refusal : {"TERM=xterm NO_COLOR=1", "TERM=dumb"}) {
        EXPECT_THAT(on_terminal(refusal), ::testing::AllOf(HasSubstr("faster"), Not(HasSubstr("\x1b"))));
    }
}

} // namespace
} // namespace fuselab::bench
