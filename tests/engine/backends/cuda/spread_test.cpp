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
    const auto is_spread = [](int blocks, Start start) {
        Launch product = mat_vec(blocks, 10'000);
        product.start = start;
        const Launch attention{.grid = {{8}, 256}, .leaves_no_room = true};
        return spread({attention, product}).back().second == 100;
    };
    EXPECT_TRUE(is_spread(92, Start::at_once));
    EXPECT_FALSE(is_spread(93, Start::at_once));
    EXPECT_TRUE(is_spread(100, Start::in_turn));
    EXPECT_FALSE(is_spread(101, Start::in_turn));
}

TEST(CudaSpread, ALaunchWithTimeToSpareTakesSharedMemoryOutOfTurn) {
    Launch patient = mat_vec(100, 20'000);
    patient.start = Start::after_the_last;
    EXPECT_THAT(spread({mat_vec(100, 10'000), patient}),
                ElementsAre(testing::Pair(288, 100), testing::Pair(288, 100)));
}

} // namespace
} // namespace fuselab::engine::cuda
