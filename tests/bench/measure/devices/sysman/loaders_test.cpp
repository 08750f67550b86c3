// Loader 1.8 reaches Sysman through ZES_ENABLE_SYSMAN, and newer ones through zesInit.
#include "bench/system/capture.hpp"
#include "tests/doubles/level_zero/loaders.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

class Sysman : public LoaderTest {
protected:
    void expect_to_pass(const std::string& suite) {
        const Captured run =
            capture({{program_folder() / "sysman_checks", "--gtest_filter=" + suite + ".*"}, environment});
        EXPECT_TRUE(run.exit.succeeded()) << run.exit.describe() << '\n' << run.output << run.errors;
        EXPECT_THAT(run.output, testing::HasSubstr("OK ] " + suite));
    }
};

TEST_P(Sysman, ReadsAndOrdersFourCards) {
    environment["TEST_DRIVER_GPUS"] = "4";
    expect_to_pass("FourCards");
}

TEST_P(Sysman, SaysWhyThereIsNoCard) {
    environment["TEST_DRIVER_GPUS"] = "0";
    expect_to_pass("NoCard");
    environment["ZE_ENABLE_ALT_DRIVERS"] = "/no/such/driver.so";
    expect_to_pass("NoCard");
    environment["ZEL_LIBRARY_PATH"] = "/no/such/folder";
    expect_to_pass("NoLoader");
}

FUSELAB_ON_BOTH_LOADERS(Sysman);

} // namespace
} // namespace fuselab::bench
