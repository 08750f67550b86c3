#include "bench/arms/workers/llama/buffer_type.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench::llama {
namespace {

TEST(BufferType, NamesItsOwnDeviceAlone) {
    EXPECT_TRUE(spans_device("CUDA1", "CUDA1"));
    EXPECT_TRUE(spans_device("CUDA1_Split", "CUDA1"));
    EXPECT_FALSE(spans_device("CUDA10", "CUDA1"));
    EXPECT_FALSE(spans_device("Vulkan0_Host", "Vulkan0"));
    EXPECT_FALSE(spans_device("CPU_Mapped", "CUDA0"));
}

TEST(BufferType, ATensorSplitIsOnItsDevicesWhetherItListsThemOrNot) {
    EXPECT_TRUE(spans_device("Meta(CUDA0,CUDA1)", "CUDA1"));
    EXPECT_FALSE(spans_device("Meta(CUDA0,CUDA1)", "CUDA2"));
    EXPECT_TRUE(spans_device("Meta()", "CUDA2"));
}

} // namespace
} // namespace fuselab::bench::llama
