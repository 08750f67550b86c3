#include "bench/arms/build/build_log.hpp"
#include "bench/arms/build/builder.hpp"
#include "bench/arms/build/cache.hpp"
#include "bench/arms/build/cmake_cache.hpp"
#include "bench/arms/build/code_model.hpp"
#include "bench/arms/build/configuration.hpp"
#include "bench/arms/build/toolchain.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/error.hpp"
#include "tests/bench/arms/build/fixture_repository.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::ThrowsMessage;

class BuilderTest : public testing::Test, public FixtureRepository {
protected:
    BuilderTest() {
        branch("slow", "kernels/norm.c", norm_costing(20));
        options.repository = root();
        options.cache = cache();
        options.program = "toy cost";
        options.definitions = {"CMAKE_C_COMPILER_LAUNCHER="}; // keeps ccache out
    }

    BuiltArms build(const std::vector<std::string>& patches, const std::optional<std::string>& base = {}) {
        return build_arms(base, patches, options, [](Note, std::string_view) {});
    }

    static std::string cost_of(const std::optional<BuiltArm>& arm) {
        return arm->failure ? arm->failure->message : capture({arm->command}).output;
    }

    /// An executable shell script outside the repository.
    std::string script(const std::string& name, const std::string& body) {
        write_file(outside() / name, "#!/bin/sh\n" + body + "\n");
        fs::permissions(outside() / name, fs::perms::owner_all);
        return outside() / name;
    }

    BuildOptions options;
};

class EachGenerator : public BuilderTest, public testing::WithParamInterface<const char*> {
protected:
    void SetUp() override {
        if (!find_program(GetParam())) {
            GTEST_SKIP() << GetParam() << " is not installed";
        }
        options.environment["CMAKE_GENERATOR"] =
            std::string(GetParam()) == "ninja" ? "Ninja" : "Unix Makefiles";
    }
};

INSTANTIATE_TEST_SUITE_P(Builder, EachGenerator, testing::Values("ninja", "make"));

TEST_P(EachGenerator, TheSecondArmRecompilesOnlyWhatChangedAndLoadsItsOwnLibrary) {
    const std::string before = fingerprint();
    const BuiltArms arms = build({"git:slow"});
    EXPECT_THAT(arms.base->compiled, SizeIs(3));
    EXPECT_THAT(arms.patches[0]->compiled, ElementsAre("kernels/norm.c"));
    EXPECT_EQ(cost_of(arms.base), "100");
    EXPECT_EQ(cost_of(arms.patches[0]), "110");
    EXPECT_EQ(sha256_of_file(arms.base->command[0]), sha256_of_file(arms.patches[0]->command[0]));
    EXPECT_EQ(fingerprint(), before);

    const fs::path source = value_of(read_cmake_cache(arms.base->folder), "CMAKE_HOME_DIRECTORY");
    EXPECT_EQ(read_file(source / "kernels/norm.c"), norm_costing(10));

    const BuiltArms again = build({"patch:" + patch_file("slow", "p.gz", "gzip")});
    EXPECT_TRUE(again.base->cached && again.patches[0]->cached);
    EXPECT_EQ(again.patches[0]->folder, arms.patches[0]->folder);
}

TEST_P(EachGenerator, AKilledBuildIsNeverTakenForAFinishedOne) {
    // Once armed, this launcher leaves half an object file, and the wrapper dies as if by `kill -9`.
    const std::string armed = outside() / "armed";
    options.definitions = {"CMAKE_C_COMPILER_LAUNCHER=" +
                           script("launcher", fmt::format(R"([ -s {0} ] || exec "$@"
while [ "$1" != -o ]; do shift; done
echo half > "$2"; kill -9 $(cat {0}); exec sleep 60)",
                                                          armed))};
    options.wrapper = {script(
        "wrapper", fmt::format(R"([ -e {0} ] && [ "$2" = --build ] && echo $$ > {0}; exec "$@")", armed))};
    EXPECT_EQ(cost_of(build({}, "git:master").base), "100");

    write_file(armed, "");
    EXPECT_THAT([&] { build({"git:slow"}); }, ThrowsMessage<Error>(HasSubstr("signal 9")));
    fs::remove(armed);
    const BuiltArms arms = build({"git:slow"});
    EXPECT_FALSE(arms.patches[0]->cached);
    EXPECT_THAT(arms.patches[0]->compiled, ElementsAre("kernels/norm.c"));
    EXPECT_EQ(cost_of(arms.patches[0]), "110");
}

TEST_P(EachGenerator, AnArmIsBuiltAgainWhenAHeaderOrALibraryOutsideTheRepositoryChanges) {
    const fs::path vendor = outside() / "vendor";
    const auto install = [&](const char* name, const std::string& text) {
        write_file(vendor / name, text);
        fs::last_write_time(vendor / name,
                            fs::last_write_time(vendor / name) - std::chrono::hours(24)); // as a package does
    };
    const auto install_library = [&](int cost) {
        install("extra.c", fmt::format("int extra_cost(void) {{ return {}; }}\n", cost));
        run({"sh", "-c", R"(cd "$0" && cc -fPIC -c extra.c && ar rc libextra.a extra.o)", vendor});
    };
    install("vendor.h", "#define VENDOR_COST 80\n");
    install_library(10);
    write("kernels/matmul.c", "#include <vendor.h>\nint extra_cost(void);\n"
                              "int matmul_cost(void) { return VENDOR_COST + extra_cost(); }\n");
    write("CMakeLists.txt", fmt::format("{0}target_include_directories(kernels SYSTEM PRIVATE {1})\n"
                                        "target_link_libraries(kernels PRIVATE -L{1} -lextra)\n",
                                        project, vendor.string()));
    commit("Use a vendor's code");
    branch("idle", "README.md", "words\n");
    EXPECT_EQ(cost_of(build({}, "git:master").base), "100");

    install("vendor.h", "#define VENDOR_COST 70\n");
    const BuiltArms arms = build({"git:idle"});
    EXPECT_EQ(cost_of(arms.base), "90");
    EXPECT_EQ(cost_of(arms.patches[0]), "90");
    EXPECT_TRUE(build({"git:idle"}).base->cached);

    install_library(5);
    EXPECT_EQ(cost_of(build({"git:idle"}).base), "85");
}

TEST_F(BuilderTest, AnUncalledFunctionMovesNoOtherWithinItsCacheLine) {
    branch("padded", "kernels/matmul.c",
           "int uncalled(int n) { return 3 * n; }\nint matmul_cost(void) { return 90; }\n");
    const BuiltArms arms = build({"git:padded"});
    for (const BuiltArm& arm : {*arms.base, *arms.patches[0]}) {
        const std::string symbols = run({"nm", "-D", arm.folder / "libkernels.so"});
        for (const char* name : {" T matmul_cost", " T norm_cost"}) {
            EXPECT_EQ(std::stoi(symbols.substr(symbols.find(name) - 2, 2), nullptr, 16) % 64, 0) << symbols;
        }
        EXPECT_EQ(arm.facts.at("alignment"), "64 bytes");
    }
}

TEST_F(BuilderTest, OneBaseServesEverySetOfChecks) {
    options.tools = {"test-backend-ops"};
    const fs::path folder = build({}, "git:master").base->folder;
    options.tools = {"llama-server"};
    const BuiltArms more = build({}, "git:master");
    EXPECT_EQ(more.base->folder, folder);
    EXPECT_THAT(more.base->compiled, IsEmpty());
    for (const std::vector<std::string>& tools : {std::vector<std::string>{}, {"test-backend-ops"}}) {
        options.tools = tools;
        EXPECT_TRUE(build({}, "git:master").base->cached);
    }
}

TEST_F(BuilderTest, TheFlagsThatWereReallyUsedAreRecorded) {
    options.definitions.emplace_back("CMAKE_C_FLAGS_RELEASE=-O0 -g");
    const BuiltArms arms = build({}, "git:master");
    EXPECT_EQ(arms.base->facts.at("optimisation"), "-O0");
    EXPECT_THAT(arms.base->facts.at("options"), HasSubstr("-DCMAKE_C_FLAGS_RELEASE=-O0 -g"));
    EXPECT_THAT(arms.warnings, ElementsAre(HasSubstr("-O0")));
}

TEST_F(BuilderTest, LikeCarriesOverChoicesAndLeavesDefaultsToEachArm) {
    const auto project_with = [](const char* flipped) {
        return replaced(project, "option(TOY_DOUBLE \"Take twice as long\" OFF)",
                        fmt::format(R"(option(TOY_GPU "" OFF)
set(TOY_ECHO ${{TOY_ECHO}} CACHE STRING "")
set(TOY_FUSE_DEFAULT OFF)
if(TOY_GPU AND NOT DEFINED TOY_FUSE)
    set(TOY_FUSE_DEFAULT {})
endif()
option(TOY_FUSE "" ${{TOY_FUSE_DEFAULT}})
option(TOY_DOUBLE "" ${{TOY_FUSE}}))",
                                    flipped));
    };
    write("CMakeLists.txt", project_with("OFF"));
    commit("Derive the defaults");
    branch("flip", "CMakeLists.txt", project_with("ON"));
    options.like = "build";
    for (const char* configured_on : {"master", "flip"}) {
        git({"checkout", "-q", configured_on});
        fs::remove_all(root() / "build");
        run({"cmake", "-B", "build", "-DTOY_GPU=ON", "-DTOY_ECHO=kept"});
        git({"checkout", "-q", "flip"});
        const BuiltArms arms = build({"git:flip"});
        EXPECT_EQ(cost_of(arms.base), "100") << configured_on;
        EXPECT_EQ(cost_of(arms.patches[0]), "200") << configured_on;
        EXPECT_EQ(arms.base->facts.at("options"),
                  "-DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER_LAUNCHER= -DTOY_ECHO=kept -DTOY_GPU=ON");
        EXPECT_EQ(arms.base->facts.at("optimisation"), "-O3");
        EXPECT_THAT(arms.warnings, IsEmpty());
    }
}

TEST_F(BuilderTest, AChangedDefaultAndANewGlobbedFileTakeEffect) {
    std::string doubled = project;
    branch("double", "CMakeLists.txt", doubled.replace(doubled.find("OFF"), 3, "ON"));
    branch("added", "kernels/new.c", "int unused;\n");
    const BuiltArms arms = build({"git:added", "git:double"});
    EXPECT_THAT(arms.patches[0]->compiled, ElementsAre("kernels/new.c"));
    EXPECT_THAT(arms.patches[1]->compiled, ElementsAre("main.c"));
    EXPECT_EQ(cost_of(arms.patches[1]), "200");
}

TEST_F(BuilderTest, LikeTakesAMerelyConfiguredFolderAndTurnsItsPathsToTheArm) {
    write("extra.h", "#define norm_cost base_norm_cost\n");
    commit("Add a header");
    std::string doubled = project;
    branch("default", "CMakeLists.txt", doubled.replace(doubled.find("OFF"), 3, "YES"));
    run({"cmake", "-B", "build", "-DTOY_DOUBLE=ON", "-DCMAKE_BUILD_TYPE=MinSizeRel",
         fmt::format("-DCMAKE_C_FLAGS=-include \"{}\"", (root() / "extra.h").string()),
         "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=" + (root() / "build/out").string()});
    write("extra.h", "#error the checkout must not be read\n");
    const std::string before = fingerprint();

    options.like = "build";
    options.definitions.emplace_back("TOY_DUOBLE=OFF");
    const BuiltArms arms = build({"git:default"});
    ASSERT_EQ(cost_of(arms.base), "200");
    EXPECT_EQ(arms.base->command[0], arms.base->folder / "out/toy");
    EXPECT_THAT(arms.base->facts.at("compiler"), testing::MatchesRegex("C: [A-Za-z]+ [0-9.]+"));
    EXPECT_EQ(arms.base->facts.at("build type"), "MinSizeRel");
    EXPECT_THAT(arms.warnings,
                ElementsAre(HasSubstr("--like sets it to 'ON'"), HasSubstr("does not use -DTOY_DUOBLE")));
    EXPECT_EQ(fingerprint(), before);
}

TEST_F(BuilderTest, OptionsThatWouldMisleadAreWarnedOfWhicheverArmCMakeSawFirst) {
    options.definitions = {"TOY_DUOBLE=1", "CMAKE_BUILD_TYPE="};
    EXPECT_THAT(build({"git:slow"}).warnings,
                ElementsAre(HasSubstr("no build type"), HasSubstr("does not use -DTOY_DUOBLE")));
}

TEST_F(BuilderTest, AFailureNamesItsArmItsFirstErrorAndItsLog) {
    branch("broken", "kernels/norm.c", "int norm_cost(void) { return missing; }\n");
    const BuiltArms arms = build({"git:broken", "git:slow"});
    EXPECT_FALSE(arms.base->failure);
    const std::string message = cost_of(arms.patches[0]);
    EXPECT_THAT(message, AllOf(HasSubstr("the patch (git:broken) fails to build: kernels/norm.c:1:"),
                               HasSubstr("missing")));
    const std::size_t log = message.find("(log: ") + 6;
    EXPECT_THAT(read_file(message.substr(log, message.size() - log - 1)), HasSubstr("missing"));
    EXPECT_EQ(cost_of(arms.patches[1]), "110");

    const BuiltArms swapped = build({"git:slow"}, "git:broken");
    EXPECT_THAT(cost_of(swapped.base), HasSubstr("the base (git:broken) fails to build"));
    EXPECT_FALSE(swapped.patches[0]->failure);
}

TEST_F(BuilderTest, AnArmNeverGetsAProgramThatAnotherArmLeftBehind) {
    branch("removed", "CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(toy C)\n");
    EXPECT_THAT(cost_of(build({"git:removed"}).patches[0]),
                HasSubstr("the patch (git:removed): neither its build"));
}

TEST_F(BuilderTest, TheScriptAndTheWrapperApplyAndAnotherCompilerIsAnotherBuild) {
    const std::string compiler = script("compiler", R"([ "$WRAPPED$SOURCED" = 12 ] && exec cc "$@")");
    options.wrapper = {"env", "WRAPPED=1"};
    options.environment =
        source_script(script("setvars.sh", "echo noise; export SOURCED=2$1 CC=" + compiler));
    const BuiltArms first = build({}, "git:master");
    EXPECT_EQ(cost_of(first.base), "100");

    script("compiler", R"(exec cc -Dmatmul_cost=upgraded "$@")");
    EXPECT_NE(build({}, "git:master").base->folder, first.base->folder);
    EXPECT_THAT([&] { source_script(script("bad.sh", "echo no licence >&2; false")); },
                ThrowsMessage<Error>(HasSubstr("no licence")));
}

TEST_F(BuilderTest, PruningSparesWhatIsInUseAndADamagedArmIsBuiltAgain) {
    options.definitions.clear();
    options.environment["CCACHE_DIR"] = outside() / "ccache";
    BuiltArms arms = build({}, "git:master");
    EXPECT_EQ(value_of(read_cmake_cache(arms.base->folder), "CMAKE_C_COMPILER_LAUNCHER"),
              find_program("ccache") ? "ccache" : "");
    fs::resize_file(arms.base->command[0], 10);
    EXPECT_EQ(cost_of(build({}, "git:master").base), "100");

    write_file(cache() / "builds/not-ours/file", "");
    EXPECT_THAT(prune_cache(cache(), {.idle_seconds = 1e6, .keep_bytes = 1U << 30U}).removed, IsEmpty());
    EXPECT_THAT(prune_cache(cache(), {.idle_seconds = 0}).in_use, SizeIs(1));
    EXPECT_EQ(cost_of(arms.base), "100");
    EXPECT_THAT(list_cache(cache()),
                ElementsAre(testing::Field(&CachedItem::label, HasSubstr("toy git:master"))));
    arms = {};
    EXPECT_THAT(prune_cache(cache(), {.keep_bytes = 0}).removed, SizeIs(1));
    EXPECT_TRUE(fs::exists(cache() / "builds/not-ours/file"));
}

TEST_F(BuilderTest, SlipsInTheOptionsAreBadInput) {
    const auto refuses = [&](const std::string& message) {
        EXPECT_THAT([&] { build({"git:slow"}); }, ThrowsMessage<Error>(HasSubstr(message)));
    };
    options.targets = {"kernles"};
    refuses("did you mean 'kernels'?");
    options.wrapper = {"false"};
    refuses("--wrap");
    options.definitions = {"TOY_DOUBLE"};
    refuses("NAME=VALUE");
    options.like = "nowhere";
    refuses("no CMakeCache.txt");
}

TEST(BuildPlan, BuildsOfLlamaCppOnlyWhatTheRunNeeds) {
    CodeModel model;
    for (const char* name : {"llama-bench", "llama-server", "test-backend-ops"}) {
        model.targets[name] = {true, {std::string("bin/") + name}, {"llama"}};
    }
    model.targets["llama"] = {false, {"bin/libllama.so"}, {"ggml"}};
    model.targets["ggml"] = {false, {"bin/libggml.so"}};
    EXPECT_EQ(plan_build(model, {})->family, Family::llama_cpp);
    EXPECT_THAT(plan_build(model, {})->targets, ElementsAre("llama", "llama-bench"));
    EXPECT_THAT(
        plan_build(model, {.targets = {"llama"}, .tools = {"test-backend-ops", "llama-perplexity"}})->targets,
        ElementsAre("llama", "test-backend-ops"));
    EXPECT_THAT(model.artifacts_of({"llama"}), ElementsAre("bin/libggml.so", "bin/libllama.so"));

    model.targets.erase("llama");
    EXPECT_THAT(plan_build(model, {}).failure().message, HasSubstr("--program"));
    EXPECT_EQ(plan_build(model, {.targets = {"llama-server"}})->program, "bin/llama-server");
}

TEST(BuildLog, FindsTheFirstErrorOfEachTool) {
    EXPECT_EQ(first_error("a.c:1:2: warning: unused error: x\n  3 | puts(\": error\");\nk.cu(7): error: "
                          "no x\nb.c:1:1: error: y\n"),
              "k.cu(7): error: no x");
    EXPECT_EQ(first_error("-- ok\nCMake Error at CMakeLists.txt:3 (message):\n  no CUDA\n\n-- Incomplete\n"),
              "CMake Error at CMakeLists.txt:3 (message): no CUDA");
    EXPECT_EQ(first_error("ld: a.o: undefined reference to `f'\ncollect2: error: ld returned 1\n"),
              "ld: a.o: undefined reference to `f'");
    EXPECT_TRUE(machine_trouble("c++: fatal error: Killed signal terminated program cc1plus\n"));
    EXPECT_FALSE(machine_trouble("a.c:1:1: error: y\n"));
}

TEST(Configuration, LeavesOutTheServersWebPageUnlessItIsAskedFor) {
    const ScratchFolder source;
    const auto has_no_page = [&](const Configuration& configuration) {
        return std::ranges::count(configuration.arguments(source.path(), "build"), "-DLLAMA_BUILD_UI=OFF") >
               0;
    };
    EXPECT_FALSE(has_no_page({}));
    make_folders(source.path() / "tools/server");
    EXPECT_TRUE(has_no_page({}));
    EXPECT_FALSE(has_no_page({.typed = {"LLAMA_BUILD_UI"}}));
}

} // namespace
} // namespace fuselab::bench::builder
