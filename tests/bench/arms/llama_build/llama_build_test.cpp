#include "bench/arms/llama_worker.hpp"
#include "bench/system/files.hpp"

#include <gmock/gmock.h>

#include <chrono>

namespace fuselab::bench {
namespace {

class LlamaBuildFolder : public testing::Test {
protected:
    void add_source(const std::string& name) const {
        write_file(root / name / "include/llama.h", "");
        write_file(root / name / "ggml/include/ggml.h", "");
    }

    void add_build(const std::string& name, const std::string& configured_in,
                   const std::string& source) const {
        write_file(root / name / "bin/libllama.so", "");
        write_file(root / name / "CMakeCache.txt",
                   "CMAKE_CACHEFILE_DIR:INTERNAL=" + (root / configured_in).string() +
                       "\nCMAKE_HOME_DIRECTORY:INTERNAL=" + (root / source).string() + "\n");
    }

    ScratchFolder folder;
    std::filesystem::path root = std::filesystem::canonical(folder.path());
};

TEST_F(LlamaBuildFolder, TakesTheHeadersOfItsOwnCopyOfTheSource) {
    add_source("original");
    add_source("copy");
    add_build("outside", "outside", "original");
    add_build("copy/build", "original/build", "original");
    EXPECT_EQ(find_llama_build(root / "outside/bin")->headers.front(), root / "original/include");
    EXPECT_EQ(find_llama_build(root / "copy/build")->headers.front(), root / "copy/include");
    EXPECT_FALSE(find_llama_build(root / "original"));
}

TEST_F(LlamaBuildFolder, WarnsOfHeadersThatChangedSinceTheBuild) {
    add_source("source");
    add_build("build", "build", "source");
    const LlamaBuild build = *find_llama_build(root / "build");
    EXPECT_FALSE(build.stale_headers());
    last_write_time(root / "source/include/llama.h",
                    last_write_time(root / "build/bin/libllama.so") + std::chrono::hours(1));
    EXPECT_TRUE(build.stale_headers());
}

TEST_F(LlamaBuildFolder, WithoutItsSourceItHasNoWorker) {
    add_build("build", "build", "gone");
    const Failure failure = llama_worker_command(*find_llama_build(root / "build")).failure();
    EXPECT_EQ(failure.status, Status::unsupported);
    EXPECT_THAT(failure.message, testing::HasSubstr("has no llama.h"));
}

} // namespace
} // namespace fuselab::bench
