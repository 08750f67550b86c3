// The real Level Zero loaders that tests run on, and the environment that puts the test driver under one.
#pragma once

#include "bench/core/properties.hpp"
#include "bench/system/folders.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace fuselab::bench {

inline std::filesystem::path test_driver_file() {
    return program_folder() / "liblevel_zero_driver.so";
}

/// "system" is the distribution's loader (1.8 on Debian 12); "conda_forge" is the one in the test data
/// (1.33). Nothing when it is not installed.
inline std::optional<EnvironmentChanges> on_test_driver(std::string_view loader) {
    EnvironmentChanges environment = {{"ZE_ENABLE_ALT_DRIVERS", test_driver_file()}};
    if (loader == "system") {
        environment["LD_LIBRARY_PATH"] = std::nullopt;
        return dlopen("libze_loader.so.1", RTLD_LAZY) != nullptr ? std::optional(environment) : std::nullopt;
    }
    const char* data = std::getenv("FUSELAB_TEST_DATA");
    const std::filesystem::path folder =
        std::filesystem::path(data != nullptr ? data : "") / "level-zero/lib";
    environment["LD_LIBRARY_PATH"] = folder;
    return exists(folder / "libze_loader.so.1") ? std::optional(environment) : std::nullopt;
}

/// True of Debian 12's, which SYCL runs on only with old_loader_bridge.cpp.
inline bool predates_sycl(std::string_view loader) {
    void* library = loader == "system" ? dlopen("libze_loader.so.1", RTLD_LAZY) : nullptr;
    return library != nullptr && dlsym(library, "zeDeviceGetRootDevice") == nullptr;
}

/// Runs each test on both loaders.
class LoaderTest : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override {
        const std::optional<EnvironmentChanges> found = on_test_driver(GetParam());
        if (!found) {
            GTEST_SKIP() << "the " << GetParam()
                         << " Level Zero loader is not installed; scripts/test --all has it";
        }
        environment = *found;
    }

    EnvironmentChanges environment;
};

#define FUSELAB_ON_BOTH_LOADERS(Suite)                                                                       \
    INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("system", "conda_forge"),                            \
                             [](const auto& test) { return test.param; })

} // namespace fuselab::bench
