#include "bench/system/process.hpp"
#include "bench/system/process_memory.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Under a shell, as under a wrapper. It takes 200 MiB, gives back 120, and waits for the end of its input.
Command hungry_child() {
    return {{"sh", "-c",
             "python3 -c 'import sys; kept = b\"x\" * (80 << 20); freed = b\"x\" * (120 << 20); del freed; "
             "print(flush=True); sys.stdin.read()'; true"}};
}

TEST(ProcessMemory, CountsAllThatAProgramStartedAndItsPeak) {
    Process process(hungry_child());
    ASSERT_TRUE(process.read_line(no_deadline));
    const ProcessMemory memory = memory_of_process(process.pid()).value();
    EXPECT_GT(memory.peak_bytes, 200 * mebibyte);
    EXPECT_GT(memory.private_bytes, 80 * mebibyte);
    EXPECT_LT(memory.private_bytes, 120 * mebibyte);

    process.close_input();
    EXPECT_GT(process.wait(no_deadline).peak_bytes, 200 * mebibyte);
    EXPECT_FALSE(memory_of_process(process.pid()));
}

} // namespace
} // namespace fuselab::bench
