// The whole program on arms that it builds from a repository.
#include "tests/bench/arms/build/fixture_repository.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;
using testing::Not;

class RunFromSource : public testing::Test, public FixtureRepository {
protected:
    Captured fuselab(std::vector<std::string> arguments, const EnvironmentChanges& more = {}) {
        arguments.insert(arguments.begin(), {FUSELAB_PROGRAM, "--format", "json"});
        EnvironmentChanges environment = more;
        environment.insert({{"FUSELAB_CACHE", cache()}, {"FUSELAB_DB", outside() / "runs.db"}});
        return capture({arguments, environment, outside()});
    }

    Captured compare(std::vector<std::string> arms, const EnvironmentChanges& environment = {}) {
        write_file(outside() / "model.gguf", "the fixture's worker never opens it");
        arms.insert(arms.begin(), {"run", "--repo", root(), "--program", "toy", "--driver", "worker", "-m",
                                   "model.gguf", "-p", "0", "-n", "16", "-DCMAKE_C_COMPILER_LAUNCHER="});
        return fuselab(arms, environment);
    }

    /// The fixture's step costs 90 and its norm, which costs 10 in the base.
    static void expect_slowdown(const Captured& run, int norm_cost) {
        ASSERT_EQ(run.exit.code, 1) << run.errors;
        const nlohmann::json result = nlohmann::json::parse(run.output);
        EXPECT_EQ(result.at("verdict"), "slower");
        EXPECT_NEAR(result.at("cells").at(0).at("change_percent"), 100 * (100.0 / (90 + norm_cost) - 1), 0.1);
        EXPECT_THAT(run.errors, HasSubstr("compiling 1 of 3 files: kernels/norm.c"));
    }
};

TEST_F(RunFromSource, FindsThePlantedSlowdownByRefPullRequestAndPackedPatch) {
    branch("by-ref", "kernels/norm.c", norm_costing(20));
    branch("by-request", "kernels/norm.c", norm_costing(30));
    branch("by-file", "kernels/norm.c", norm_costing(40));
    const std::string packed = patch_file("by-file", "slow.patch.gz.b64", "gzip | base64");
    publish_as_pull_request("by-request", 7);
    const std::string before = fingerprint();

    const Captured first = compare({"--patch", "git:by-ref"});
    expect_slowdown(first, 20);
    EXPECT_THAT(first.errors, HasSubstr("compiling 3 of 3 files"));
    for (const auto& [arm, cost] : {std::pair<std::string, int>{"pr:7", 30}, {"patch:" + packed, 40}}) {
        const Captured later = compare({"--patch", arm});
        expect_slowdown(later, cost);
        EXPECT_THAT(later.errors, HasSubstr("is cached"));
    }
    EXPECT_THAT(compare({"--patch", "git:by-ref"}).errors, Not(HasSubstr("compiling")));
    EXPECT_EQ(fingerprint(), before);

    EXPECT_THAT(fuselab({"cache"}).output, HasSubstr("toy pr:7"));
    EXPECT_EQ(fuselab({"cache", "prune", "--all"}).exit.code, 0);
    EXPECT_EQ(nlohmann::json::parse(fuselab({"cache"}).output).at("cached").size(), 0U);
}

TEST_F(RunFromSource, ABuildThatFailsIsBlamedOnItsOwnArm) {
    branch("broken", "kernels/norm.c", "int norm_cost(void) { return missing; }\n");
    const Captured patch = compare({"--patch", "git:broken"});
    EXPECT_EQ(patch.exit.code, 1) << patch.errors;
    EXPECT_EQ(nlohmann::json::parse(patch.output).at("verdict"), "broken");
    EXPECT_EQ(nlohmann::json::parse(patch.output).at("cells").at(0).at("failed_arm"), "patch");
    EXPECT_THAT(patch.output, HasSubstr("kernels/norm.c:1:"));

    const Captured base = compare({"--base", "git:broken", "--patch", "git:master"});
    EXPECT_EQ(base.exit.code, 3) << base.errors;
    EXPECT_EQ(nlohmann::json::parse(base.output).at("cells").at(0).at("failed_arm"), "base");
    EXPECT_EQ(compare({"--patch", "git:nowhere"}).exit.code, 2);
}

TEST_F(RunFromSource, StopsWhenTheLibraryPathGivesBothArmsOneLibrary) {
    branch("slow", "kernels/norm.c", norm_costing(20));
    run({"cmake", "-B", "build"});
    run({"cmake", "--build", "build"});
    const Captured swapped =
        compare({"--patch", "git:slow", "--like", "build"}, {{"LD_LIBRARY_PATH", root() / "build"}});
    EXPECT_EQ(swapped.exit.code, 2) << swapped.output;
    EXPECT_THAT(swapped.errors, HasSubstr("libkernels.so"));
}

} // namespace
} // namespace fuselab::bench
