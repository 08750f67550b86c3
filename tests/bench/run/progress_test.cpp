#include "bench/run/progress.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <memory>

namespace fuselab::bench {
namespace {

TEST(Progress, ALogHearsOfAPhaseThatPrintsNothing) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const auto close_file = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close_file)> log(fdopen(ends[0], "r"));
    const std::unique_ptr<std::FILE, decltype(close_file)> stream(fdopen(ends[1], "w"));

    Progress progress(stream.get(), std::chrono::milliseconds(20));
    progress.passing("building the base: 12 of 340");
    std::array<char, 100> line{};
    ASSERT_NE(std::fgets(line.data(), line.size(), log.get()), nullptr);
    EXPECT_THAT(line.data(), testing::EndsWith(" s in: building the base: 12 of 340\n"));
}

} // namespace
} // namespace fuselab::bench
