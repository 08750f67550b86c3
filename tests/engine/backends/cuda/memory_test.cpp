#include "engine/backends/cuda/memory.hpp"
#include "engine/base/error.hpp"
#include "engine/base/host_memory.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine::cuda {
namespace {

constexpr std::size_t gibibyte = std::size_t{1} << 30;

TEST(CudaMemory, ACardWithItsOwnMemoryRefusesForItself) {
    const MemoryState card{.free_on_card = 20 * gibibyte, .available_on_host = 2 * gibibyte};
    EXPECT_EQ(card.usable_bytes(), 20 * gibibyte);
    EXPECT_NO_THROW(card.require_room(30 * gibibyte));
}

TEST(CudaMemory, OneMemoryIncludesThePageCacheAndIsNeverOverdrawn) {
    const MemoryState full_of_files{true, 3 * gibibyte, 100 * gibibyte};
    EXPECT_EQ(full_of_files.usable_bytes(), 99 * gibibyte);
    EXPECT_NO_THROW(full_of_files.require_room(99 * gibibyte));
    EXPECT_THAT([&] { full_of_files.require_room(100 * gibibyte); },
                testing::Throws<Error>(testing::Property(&Error::kind, ErrorKind::out_of_memory)));
    EXPECT_EQ((MemoryState{true, gibibyte, gibibyte / 2}.usable_bytes()), 0);
    EXPECT_EQ((MemoryState{true, 3 * gibibyte, std::nullopt}.usable_bytes()), 2 * gibibyte);
}

TEST(CudaMemory, ThisHostSaysWhatItHas) {
    EXPECT_THAT(available_host_bytes(), testing::Optional(testing::Gt(std::size_t{1} << 20)));
}

} // namespace
} // namespace fuselab::engine::cuda
