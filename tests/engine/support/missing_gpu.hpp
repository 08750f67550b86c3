// What a test does on a machine without the GPU that it needs.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>

/// Ends the test as skipped; or as failed under FUSELAB_REQUIRE_GPU, which `scripts/test --gpu` sets.
#define FUSELAB_MISSING_GPU(why)                                                                             \
    do {                                                                                                     \
        if (std::getenv("FUSELAB_REQUIRE_GPU") != nullptr) {                                                 \
            FAIL() << (why) << ", and FUSELAB_REQUIRE_GPU is set";                                           \
        }                                                                                                    \
        GTEST_SKIP() << (why);                                                                               \
    } while (false)
