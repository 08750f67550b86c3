#include "bench/system/files.hpp"
#include "bench/system/model_parts.hpp"
#include "bench/system/sha256.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fuselab::bench {
namespace {

TEST(Files, RoundTripWithinALimit) {
    const ScratchFolder folder;
    const auto file = folder.path() / "new folder" / "é.txt";
    write_file(file, "abc");
    EXPECT_EQ(read_file(file), "abc");
    EXPECT_THROW(read_file(file, 2), Error);
    EXPECT_THROW(read_file(folder.path()), Error);
    EXPECT_EQ(sha256_of_file(file), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Files, ASplitModelIsAllOfItsParts) {
    const ScratchFolder folder;
    const auto part = [&](const char* number) {
        return folder.path() / (std::string("a-of-b-0000") + number + "-of-00002.gguf");
    };
    write_file(part("1"), "abc");
    EXPECT_EQ(model_file_bytes(part("1")), std::nullopt);
    write_file(part("2"), "defg");
    EXPECT_EQ(model_parts(part("2")), (std::vector{part("1"), part("2")}));
    EXPECT_EQ(model_file_bytes(part("1")), 7);
    EXPECT_EQ(model_parts("whole.gguf").size(), 1);
}

TEST(Files, ALockIsHeldUntilItsHolderGoes) {
    const ScratchFolder folder;
    FileLock waiter(folder.path() / "lock");
    {
        FileLock holder(folder.path() / "lock");
        holder.lock();
        EXPECT_FALSE(waiter.try_lock());
    }
    EXPECT_TRUE(waiter.try_lock());
}

TEST(Files, APipeIsWrittenIntoAndNotReplaced) {
    const ScratchFolder folder;
    const std::filesystem::path pipe = folder.path() / "pipe";
    ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    const Descriptor reader(open(pipe.c_str(), O_RDONLY | O_NONBLOCK));
    write_file(pipe, "text");
    std::string taken(4, ' ');
    EXPECT_EQ(read(reader.get(), taken.data(), taken.size()), 4);
    EXPECT_EQ(taken, "text");
    EXPECT_TRUE(is_fifo(pipe));
}

} // namespace
} // namespace fuselab::bench
