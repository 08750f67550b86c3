#include "engine/backends/cuda/spread.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine::cuda {
namespace {

using testing::ElementsAre;

constexpr Card card{.multiprocessors = 100, .shared_bytes_per_block = 200'000};

Launch mat_vec(int blocks, std::size_t shared_bytes) {
    return {.grid = {{blocks}, 288, shared_bytes}, .filling_threads = 352};
}

/// Each launch's threads, and its shared memory in thousands of bytes.
std::vector<std::pair<int, std::size_t>> spread(std::vector<Launch> launches) {
    Spreader spreader;
    std::vector<std::pair<int, std::size_t>> sizes;
    for (Launch& launch : launches) {
        spreader.spread(launch, card);
        sizes.emplace_back(launch.grid.threads, launch.grid.shared_bytes / 1000);
    }
    return sizes;
}

TEST(CudaSpread, NeighboursAskForOverHalfOfDifferentThings) {
    EXPECT_THAT(spread({mat_vec(100, 10'000), mat_vec(100, 20'000), mat_vec(90, 30'000), mat_vec(90, 150'000),
                        mat_vec(90, 40'000)}),
                ElementsAre(testing::Pair(288, 100), testing::Pair(352, 20), testing::Pair(288, 100),
                            testing::Pair(288, 150), testing::Pair(352, 40)));
}

TEST(CudaSpread, BlocksMayShareWhereTheirWaitWouldHoldUpTheNextFetch) {
    const auto is_spread = [](int blocks, bool has_next_beside) {
        Launch product = mat_vec(blocks, 10'000);
        product.has_next_beside = has_next_beside;
        const Launch attention{.grid = {{8}, 256}, .leaves_no_room = true};
        return spread({attention, product}).back().second == 100;
    };
    EXPECT_TRUE(is_spread(92, true));
    EXPECT_FALSE(is_spread(93, true));
    EXPECT_TRUE(is_spread(100, false));
    EXPECT_FALSE(is_spread(101, false));
}

} // namespace
} // namespace fuselab::engine::cuda
