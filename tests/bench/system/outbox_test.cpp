#include "bench/system/folder_tree.hpp"
#include "bench/system/outbox.hpp"
#include "bench/system/own_environment.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace fuselab::bench {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Outbox, GivesRegularFilesAndNothingElse) {
    const ScratchFolder hidden;
    write_file(hidden.path() / "notes", "private");
    const Outbox box;
    write_file(box.path() / "plain", "abc");
    write_file(box.path() / "below/plain", "def");
    std::filesystem::create_symlink(hidden.path() / "notes", box.path() / "link");
    std::filesystem::create_symlink(hidden.path(), box.path() / "folder");
    ASSERT_EQ(mkfifo((box.path() / "pipe").c_str(), 0600), 0);

    EXPECT_THAT(box.names(), ElementsAre("below/plain", "plain"));
    EXPECT_EQ(box.read("plain", 3), "abc");
    EXPECT_EQ(box.read("below/plain", 3), "def");
    EXPECT_EQ(box.read("plain", 2), std::nullopt);
    const std::filesystem::path notes = hidden.path() / "notes";
    for (const std::filesystem::path& name :
         std::initializer_list<std::filesystem::path>{"link", "folder/notes", "pipe", "below", "absent",
                                                      notes, notes.lexically_relative(box.path())}) {
        EXPECT_FALSE(box.open(name)) << name;
    }
}

TEST(Outbox, AnOpenFileOutlivesItsNameAndNoticesACut) {
    const Outbox box;
    write_file(box.path() / "rows", "abcdef");
    const OutboxFile file = box.open("rows").value();
    std::filesystem::resize_file(box.path() / "rows", 4);
    box.remove("rows");
    EXPECT_THAT(box.names(), ElementsAre());
    std::array<std::byte, 2> bytes{};
    EXPECT_EQ(file.size(), 6);
    EXPECT_TRUE(file.read(2, bytes));
    EXPECT_THAT(bytes, ElementsAre(std::byte{'c'}, std::byte{'d'}));
    EXPECT_FALSE(file.read(3, bytes));
}

TEST(ScratchFolder, OneOfAKilledProcessGoesAndOneInUseStays) {
    const ScratchFolder place;
    const ScratchFolder in_use(place.path());
    write_file(place.path() / "fuselab-notes/kept", "");
    if (fork() == 0) {
        const ScratchFolder abandoned(place.path());
        write_file(abandoned.path() / "logits", "");
        raise(SIGKILL);
    }
    wait(nullptr);
    const auto count = [&] {
        return std::ranges::distance(std::filesystem::directory_iterator(place.path()));
    };
    EXPECT_EQ(count(), 3);
    static_cast<void>(ScratchFolder(place.path()));
    EXPECT_EQ(count(), 2);
    EXPECT_TRUE(exists(in_use.path()));
}

TEST(ScratchFolder, AMissingTmpdirIsNamed) {
    const ScratchFolder place;
    const ScopedEnvironment changed(EnvironmentChanges{{"TMPDIR", place.path() / "gone"}});
    EXPECT_THAT([] { ScratchFolder(); },
                ThrowsMessage<Error>(AllOf(HasSubstr("gone"), HasSubstr("set TMPDIR"))));
}

TEST(FolderTree, AnyDepthIsRemovedAndNoneWalkedForEver) {
    const ScratchFolder place;
    Descriptor folder = open_folder(place.path());
    for (int depth = 0; depth < 1100; ++depth) { // past the longest path, and the usual limit on open files
        ASSERT_EQ(mkdirat(folder.get(), "deep", 0700), 0);
        folder = open_folder("deep", folder);
    }
    fchmod(folder.get(), 0);
    EXPECT_FALSE(walk_tree(open_folder(place.path()), 10'000, [](const auto&, const auto&) {}));
    EXPECT_TRUE(remove_tree(place.path() / "deep"));
    EXPECT_TRUE(is_empty(place.path()));
}

} // namespace
} // namespace fuselab::bench
