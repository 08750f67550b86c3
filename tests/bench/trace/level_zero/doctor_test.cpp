// What `fuselab doctor` says of counting through Level Zero: it must judge the loader that arms would get.
#include "bench/system/capture.hpp"
#include "tests/built_program.hpp"
#include "tests/doubles/level_zero/loaders.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

class LevelZeroDoctor : public LoaderTest {
protected:
    [[nodiscard]] std::string doctor(const char* format) const {
        return capture({{built_program("fuselab"), "doctor", "--format", format}, environment}).output;
    }

    /// Null when counting is ready.
    [[nodiscard]] nlohmann::json problem() const {
        const nlohmann::json counters = nlohmann::json::parse(doctor("json")).at("counters");
        for (const nlohmann::json& counter : counters) {
            if (counter.at("back_end") == "SYCL") {
                return counter.at("problem");
            }
        }
        return "doctor lists no counter for SYCL";
    }
};

TEST_P(LevelZeroDoctor, JudgesTheLoaderThatZelLibraryPathNames) {
    if (const std::optional<std::string> folder =
            std::exchange(environment["LD_LIBRARY_PATH"], std::nullopt)) {
        environment["ZEL_LIBRARY_PATH"] = folder;
        environment["LD_PRELOAD"] = *folder + "/libstdc++.so.6"; // conda-forge's loader needs its own
    }
    if (predates_sycl(GetParam())) {
        EXPECT_THAT(problem().dump(), testing::HasSubstr("too old for SYCL"));
    } else {
        EXPECT_EQ(problem(), nullptr);
    }
}

TEST_P(LevelZeroDoctor, NamesAFolderThatHasNoLoader) {
    environment["ZEL_LIBRARY_PATH"] = "/no/such/folder";
    EXPECT_THAT(problem().dump(), testing::ContainsRegex("/no/such/folder/.*; correct ZEL_LIBRARY_PATH"));
}

TEST_P(LevelZeroDoctor, CallsAnUntoldDriverVersionUnknown) {
    environment["TEST_DRIVER_GPUS"] = "2"; // the second tells next to nothing
    EXPECT_THAT(doctor("text"), testing::HasSubstr("0002, driver unknown"));
}

FUSELAB_ON_BOTH_LOADERS(LevelZeroDoctor);

} // namespace
} // namespace fuselab::bench
