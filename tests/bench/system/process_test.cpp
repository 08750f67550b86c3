#include "bench/core/shell_words.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

namespace fuselab::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Command shell(const std::string& script) {
    return {{"sh", "-c", script}};
}

bool is_alive(pid_t pid) {
    return kill(pid, 0) == 0;
}

/// Prints the id of a grandchild that has left its session, as a daemon does.
const std::string start_daemon = "(setsid sh -c 'echo $$; exec sleep 1000' &); ";

TEST(Capture, KeepsStreamsApartAndGivesTheStatus) {
    const Captured result = capture(shell("cat; echo oops >&2; exit 3"), {.input = std::string("a\0b", 3)});
    EXPECT_EQ(result.output, std::string("a\0b", 3));
    EXPECT_EQ(result.errors, "oops\n");
    EXPECT_EQ(result.exit.describe(), "exited with status 3");
}

TEST(Capture, SetsAndUnsetsVariablesAndTheFolder) {
    Command command = shell("echo \"$A ${HOME-unset} $(pwd)\"");
    command.environment = {{"A", "x $y"}, {"HOME", std::nullopt}};
    command.folder = "/usr";
    EXPECT_EQ(capture(command).output, "x $y unset /usr\n");
}

TEST(Capture, FeedsMoreThanAPipeHoldsAndSurvivesADeafProgram) {
    std::string input;
    while (input.size() < 3'000'000) {
        input += std::to_string(input.size());
    }
    EXPECT_TRUE(capture({{"cat"}}, {.input = input}).output == input);
    EXPECT_TRUE(capture({{"true"}}, {.input = input}).exit.succeeded());
}

TEST(Capture, CapsAFloodAndEndsItAtTheDeadline) {
    const Captured capped = capture(shell("yes | head -c 500000"), {.output_limit_bytes = 1000});
    EXPECT_EQ(capped.output.size(), 1000U);
    EXPECT_TRUE(capped.truncated);
    EXPECT_TRUE(capture({{"yes"}}, {.deadline = deadline_in(0.05)}).exit.timed_out);
}

TEST(Capture, LogsAndPassesOnLines) {
    const ScratchFolder folder;
    std::vector<std::string> lines;
    capture(shell("echo a; echo b >&2; printf c"), {.errors = ErrorStream::with_output,
                                                    .log_file = folder.path() / "log",
                                                    .on_line = [&](auto line) { lines.emplace_back(line); }});
    EXPECT_THAT(lines, ElementsAre("a", "b", "c"));
    EXPECT_EQ(read_file(folder.path() / "log"), "a\nb\nc");
}

TEST(Capture, NamesTheSignalAndTheMissingProgram) {
    EXPECT_EQ(capture(shell("kill -TERM $$")).exit.describe(), "was killed by signal 15 (terminated)");
    EXPECT_THAT([] { capture({{"no-such-program"}}); }, ThrowsMessage<Error>(HasSubstr("not on the PATH")));
    EXPECT_THAT([] { capture({{"/etc/passwd"}}); }, ThrowsMessage<Error>(HasSubstr("permission denied")));
}

TEST(Process, TalksLineByLineWhileAnotherRuns) {
    Process first({{"cat"}});
    const Process second({{"cat"}});
    first.write("one\ntwo");
    EXPECT_EQ(first.read_line(no_deadline), "one");
    EXPECT_EQ(first.read_line(deadline_in(0.01)), std::nullopt);
    EXPECT_FALSE(first.output_ended());
    first.close_input();
    EXPECT_EQ(first.read_line(no_deadline), "two");
    EXPECT_TRUE(first.wait(no_deadline).succeeded());
}

TEST(Process, ADaemonEndsWithItsProgram) {
    Process process(shell(start_daemon + "read line"));
    const pid_t daemon = std::stoi(*process.read_line(no_deadline));
    ASSERT_TRUE(is_alive(daemon));
    process.close_input();
    process.wait(no_deadline);
    EXPECT_FALSE(is_alive(daemon));
}

TEST(Process, NothingOutlivesAKilledLab) {
    const Pipe pipe = make_pipe();
    const pid_t lab = fork();
    if (lab == 0) {
        Process process(shell(start_daemon + "sleep 1000"));
        const std::array<pid_t, 2> started{process.pid(), std::stoi(*process.read_line(no_deadline))};
        if (write(pipe.writer.get(), started.data(), sizeof started) > 0) {
            raise(SIGKILL);
        }
    }
    std::array<pid_t, 2> started{};
    ASSERT_EQ(read(pipe.reader.get(), started.data(), sizeof started), static_cast<ssize_t>(sizeof started));
    waitpid(lab, nullptr, 0);
    for (const pid_t pid : started) {
        for (int tries = 0; tries < 6000 && is_alive(pid); ++tries) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
        EXPECT_FALSE(is_alive(pid));
    }
}

TEST(Words, SplitAsInAShellWithNothingExpanded) {
    EXPECT_THAT(split_words(R"( a  'b c'"d\"e\n" f\ g '' $HOME;*)"),
                ElementsAre("a", R"(b cd"e\n)", "f g", "", "$HOME;*"));
    EXPECT_THROW(split_words("a 'b"), Error);
}

} // namespace
} // namespace fuselab::bench
