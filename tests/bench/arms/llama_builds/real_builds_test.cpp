// Two real llama.cpp builds, nearly a year apart, against each other. Their speeds are not asserted.
#include "tests/bench/arms/llama_builds/real_builds.hpp"

namespace fuselab::bench {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class RealBuilds : public OnRealBuilds {
protected:
    [[nodiscard]] std::string run_line(const std::string& more) const {
        return "run --base 'dir:" + older + "' --patch 'dir:" + newer +
               "' -m synth:tiny:q4_0 -p 16 -n 4 -t 1 --series total --max-blocks 2 " + more;
    }

    static void expect_timed(const Json& run, const std::string& schedule, const std::string& driver) {
        EXPECT_EQ(run["arms"][0]["driver"], driver);
        ASSERT_EQ(run["cells"].size(), 2U);
        for (const Json& cell : run["cells"]) {
            EXPECT_EQ(cell["status"], "ok");
            EXPECT_EQ(cell["schedule"], schedule);
            EXPECT_EQ(cell["devices"], "CPU");
            EXPECT_EQ(cell["blocks"], 2);
            EXPECT_GT(cell["base"], 0);
            EXPECT_TRUE(cell["launches"].is_null());
        }
        std::vector<std::string> differing;
        for (const Json& difference : run["comparisons"][0]["differences"]) {
            differing.push_back(difference["what"]);
        }
        EXPECT_THAT(differing, Contains("libllama.so"));
    }
};

TEST_F(RealBuilds, RunResident) {
    expect_timed(json_of(run_line("--checks none"), 0), "resident", "worker");
}

TEST_F(RealBuilds, RunOneAtATimeWithTheirChecks) {
    const Json run = json_of(run_line("--schedule launch --check-tokens 8 -ub 16"), 0);
    expect_timed(run, "launch", "worker");
    EXPECT_EQ(run["checks"][0]["status"], "passed");
}

TEST_F(RealBuilds, RunThroughLlamaBenchWithFlagsOfTheirOwn) {
    expect_timed(json_of(run_line("--args '--poll 0' --checks none"), 0), "launch", "llama-bench");
    const Json refused = json_of(run_line("--patch-args --no-such-flag"), 1);
    EXPECT_EQ(refused["verdict"], "broken");
    EXPECT_THAT(refused["cells"][0]["failures"]["patch"]["log_tail"].get<std::string>(),
                HasSubstr("--no-such-flag"));
}

TEST_F(RealBuilds, OneBuildAgainstItselfIsAControl) {
    const Json run = json_of(
        "run --patch 'dir:" + newer + "' -m synth:tiny:q4_0 -p 0 -n 4 -t 1 --max-blocks 1 --checks none", 0);
    EXPECT_EQ(run["comparisons"][0]["control"], true);
}

TEST_F(RealBuilds, ACopyThatLoadsTheOriginalsLibrariesStopsTheRun) {
    const std::filesystem::path copy = folder.path() / "copy";
    make_folders(copy / "bin");
    std::filesystem::copy_file(newer + "/bin/llama-bench", copy / "bin/llama-bench");
    const Captured result = fuselab("run --base 'dir:" + newer +
                                    "' --patch dir:copy -m synth:tiny:q4_0 -p 0 -n 4 -t 1"
                                    " --env 'LD_LIBRARY_PATH=" +
                                    newer + "/lib'");
    EXPECT_EQ(result.exit.code, 2);
    EXPECT_THAT(result.errors, HasSubstr("both arms load the same library"));
}

TEST_F(RealBuilds, ASplitWithNoGpuIsNeverMeasured) {
    for (const char* driver : {"worker", "llama-bench"}) {
        const Captured result = fuselab(run_line("-ts 1/1 --checks none --driver ") + driver);
        EXPECT_GE(result.exit.code, 2) << result.output;
    }
}

} // namespace
} // namespace fuselab::bench
