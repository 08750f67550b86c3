#include "bench/measure/devices/intel.hpp"
#include "engine/base/error.hpp"

#include <gtest/gtest.h>

namespace fuselab::bench {
namespace {

std::string selected_of_four(std::string_view selector) {
    std::string indices;
    for (std::size_t index = 0; index < 4; ++index) {
        indices += oneapi_selects(selector, index) ? std::to_string(index) : "";
    }
    return indices;
}

TEST(OneapiSelector, FiltersByIndexKindAndBackEnd) {
    const std::pair<const char*, const char*> cases[] = {{"", "0123"},
                                                         {"level_zero:2,0", "02"},
                                                         {"LEVEL_ZERO:3;level_zero:1;", "13"},
                                                         {"*:gpu", "0123"},
                                                         {"*:2", "2"},
                                                         {"level_zero:10", ""},
                                                         {"opencl:0.1;*:cpu", ""},
                                                         {"level_zero:*;!level_zero:1", "023"},
                                                         {"!opencl:*", "0123"}};
    for (const auto& [selector, expected] : cases) {
        EXPECT_EQ(selected_of_four(selector), expected) << selector;
    }
}

TEST(OneapiSelector, DoesNotGuessAtTilesOrMalformedTerms) {
    EXPECT_THROW(selected_of_four("level_zero:0.1"), Error);
    EXPECT_THROW(selected_of_four("level_zero"), Error);
    EXPECT_THROW(selected_of_four("!"), Error);
}

} // namespace
} // namespace fuselab::bench
