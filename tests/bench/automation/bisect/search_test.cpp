#include "bench/automation/bisect/search.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace fuselab::bench::bisect {
namespace {

TEST(Search, HalvesTheLine) {
    for (std::size_t culprit = 1; culprit <= 64; ++culprit) {
        int tries = 0;
        const Boundary found = search(65, [&](std::size_t place) {
            ++tries;
            return place < culprit ? Mark::good : Mark::bad;
        });
        EXPECT_EQ(found.last_good, culprit - 1);
        EXPECT_EQ(found.first_bad, culprit);
        EXPECT_EQ(tries, 6);
    }
}

TEST(Search, LeavesOnlySkippedCommitsInDoubt) {
    std::mt19937 random(1);
    for (int line = 0; line < 500; ++line) {
        const std::size_t count = 2 + random() % 30;
        const std::size_t culprit = 1 + random() % (count - 1);
        std::set<std::size_t> tried{0, count - 1};
        std::set<std::size_t> skipped;
        const Boundary found = search(count, [&](std::size_t place) {
            EXPECT_TRUE(tried.insert(place).second);
            if (random() % 3 == 0) {
                skipped.insert(place);
                return Mark::skipped;
            }
            return place < culprit ? Mark::good : Mark::bad;
        });
        EXPECT_LT(found.last_good, culprit);
        EXPECT_GE(found.first_bad, culprit);
        for (std::size_t place = found.last_good + 1; place < found.first_bad; ++place) {
            EXPECT_TRUE(skipped.contains(place));
        }
    }
}

} // namespace
} // namespace fuselab::bench::bisect
