#include "bench/system/capture.hpp"
#include "bench/system/library_watch.hpp"
#include "bench/system/own_environment.hpp"
#include "bench/system/sandbox.hpp"
#include "bench/system/sha256.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

class Confined : public ::testing::Test {
protected:
    void SetUp() override {
        if (!find_program("bwrap") ||
            !capture({{"bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"}})
                 .exit.succeeded()) {
            GTEST_SKIP() << "bubblewrap is missing, or cannot make namespaces here";
        }
    }

    [[nodiscard]] Captured run(const std::string& script, const EnvironmentChanges& environment = {}) const {
        Command command{sandbox.wrapper(), environment};
        command.arguments.insert(command.arguments.end(), {"sh", "-c", script});
        return capture(command);
    }

    void expect_stopped(const std::string& script, const std::string& cause) const {
        const Captured result = run(script);
        EXPECT_FALSE(result.exit.succeeded()) << script;
        EXPECT_THAT(result.errors, HasSubstr(cause)) << script;
    }

    ScratchFolder folder;
    Sandbox sandbox;
};

TEST_F(Confined, EachStartHasAScratchSpaceOfItsOwnAndSeesOnlyItsOwnOutbox) {
    const Outbox own;
    const Outbox other;
    const std::string script = fmt::format(
        "for each in $TMPDIR/note /dev/shm/note {0}; do test -e $each && echo $each; done; "
        "touch $TMPDIR/note /dev/shm/note && echo left >{1}/result; touch /dev/note && echo dev; exit 7",
        other.path().string(), own.path().string());
    for (int start = 0; start < 2; ++start) {
        const Captured result = run(script, own.shown_in({}));
        EXPECT_EQ(result.output, "");
        EXPECT_EQ(result.exit.code, 7);
    }
    EXPECT_EQ(own.read("result", 100), "left\n");
}

TEST_F(Confined, AHiddenFolderIsEmptyAndTakesNothing) {
    write_file(folder.path() / "home/notes", "private");
    write_file(folder.path() / "model", "visible");
    sandbox.secret = {folder.path() / "home"};
    const std::string script =
        fmt::format("cd {}; cat model; touch home/new more; ls home", folder.path().string());
    EXPECT_EQ(run(script, with_readable({}, folder.path())).output, "visible");
    EXPECT_FALSE(exists(folder.path() / "more"));
}

TEST_F(Confined, NamingAHiddenFileAsALibraryTellsNothingOfIt) {
    const std::filesystem::path hidden = folder.path() / "hidden";
    const std::filesystem::path shown = folder.path() / "shown/library";
    write_file(hidden, "private");
    write_file(shown, "abc");
    std::filesystem::create_symlink(hidden, folder.path() / "shown/link");
    sandbox.readable = {shown.parent_path()};
    const LibraryWatch watch;
    const std::string script =
        fmt::format("for each in {0}/hidden {0}/shown/link {0}/shown/library /dev/zero; do "
                    "echo calling init: $each; done >$LD_DEBUG_OUTPUT.999; mkfifo $LD_DEBUG_OUTPUT.998",
                    folder.path().string());
    ASSERT_TRUE(run(script, watch.added_to({})).exit.succeeded());
    ASSERT_THAT(watch.loaded(), Contains(hidden));

    std::map<std::string, std::string> sums;
    add_sums(sums, watch.loaded(), sandbox.wrapper());
    EXPECT_THAT(sums, AllOf(Contains(Pair(shown, sha256("abc"))), Contains(Key(HasSubstr("/libc.so"))),
                            Not(Contains(Pair(testing::_, sha256("private")))),
                            Not(Contains(Key(HasSubstr("libcrypto")))))); // which only the warden loads
    add_sums(sums, watch.loaded(), {});
    EXPECT_THAT(sums, Contains(Pair(hidden, sha256("private"))));
}

TEST_F(Confined, MemoryIsCappedOverAllItsProcesses) {
    sandbox.caps.memory_bytes = 40'000'000;
    // Each dd holds a buffer of 16 MiB, and waits for ever for its reader.
    const std::string holder = "dd if=/dev/zero bs=16M count=1 2>/dev/null | ";
    EXPECT_TRUE(run(holder + "sleep 0.3").exit.succeeded());
    expect_stopped("for each in 1 2 3; do " + holder + "sleep 1000 & done; wait", "out of memory");
    expect_stopped("head -c 11M /dev/zero >/dev/shm/filler", "No space left");
}

TEST_F(Confined, ProcessesAreCapped) {
    sandbox.caps.threads = 16;
    expect_stopped("for each in $(seq 20); do sleep 1000 & done; wait", "over 16 processes");
}

TEST_F(Confined, DiskIsCapped) {
    sandbox.caps.disk_bytes = 1'000'000;
    EXPECT_TRUE(run("head -c 500K /dev/zero >/tmp/one").exit.succeeded());
    for (const char* script :
         {"for each in 1 2 3; do head -c 500K /dev/zero >/tmp/$each; done", "cat /dev/zero >/tmp/endless",
          "truncate -s 900K /tmp/sparse; ln /tmp/sparse /tmp/again; sleep 1000",
          "exec 3>/tmp/a 4>/tmp/b; rm /tmp/a /tmp/b; head -c 900K /dev/zero | tee /dev/fd/3 >&4; sleep "
          "1000"}) {
        expect_stopped(script, "--sandbox-disk");
    }
    expect_stopped("mkdir -p /tmp/$(seq -s/ 100)", "too deeply nested");
}

TEST(Sandbox, OnUbuntuTheMessageOffersTheAppArmorProfile) {
    const ScratchFolder folder;
    write_file(
        folder.path() / "bwrap",
        "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1\n");
    permissions(folder.path() / "bwrap", std::filesystem::perms::owner_all);
    const ScopedEnvironment changed(EnvironmentChanges{{"PATH", folder.path()}});
    EXPECT_THAT([] { Sandbox().require_working(); },
                ThrowsMessage<Error>(AllOf(HasSubstr("apparmor/fuselab-bwrap /etc/apparmor.d/"),
                                           Not(HasSubstr("--no-sandbox")))));
}

TEST(Sandbox, NoLinkOutOfABuildIsLeft) {
    const ScratchFolder root;
    const std::filesystem::path build = root.path() / "build";
    write_file(build / "file", "");
    // /usr has links into /etc, and may hold a secret itself.
    for (const auto& [name, target] :
         {std::pair("inward", "../build/file"), {"usr", "/usr/lib"}, {"up", "../.."}}) {
        std::filesystem::create_symlink(target, build / name);
    }
    disarm(build, root.path());
    EXPECT_TRUE(is_symlink(build / "inward"));
    EXPECT_FALSE(is_symlink(build / "usr") || is_symlink(build / "up"));
}

} // namespace
} // namespace fuselab::bench
