// A small CMake project in a git repository of its own. Its program is a worker that reports scripted times,
// which come from a shared library, so a test sees which sources an arm was built from and which library it
// loads.
#pragma once

#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace fuselab::bench {

class FixtureRepository {
public:
    static constexpr const char* project = R"(cmake_minimum_required(VERSION 3.16)
project(toy C)
option(TOY_DOUBLE "Take twice as long" OFF)
file(GLOB sources kernels/*.c)
add_library(kernels SHARED ${sources})
set_target_properties(kernels PROPERTIES VERSION 1.2.3 SOVERSION 1)
add_executable(toy main.c)
target_link_libraries(toy PRIVATE kernels)
target_compile_definitions(toy PRIVATE FACTOR=$<IF:$<BOOL:${TOY_DOUBLE}>,2,1>)
)";

    FixtureRepository() {
        write("CMakeLists.txt", project);
        write(".gitignore", "/build/\n");
        write("kernels/norm.c", norm_costing(10));
        write("kernels/matmul.c", "int matmul_cost(void) { return 90; }\n");
        write("main.c", R"(#include <stdio.h>
#include <string.h>
#include <unistd.h>
int norm_cost(void);
int matmul_cost(void);
int main(int argc, char** argv) {
    const int cost = FACTOR * (norm_cost() + matmul_cost());
    if (argc > 1 && strcmp(argv[1], "cost") == 0) return printf("%d", cost) < 0;
    static char line[1 << 16];
    while (fgets(line, sizeof line, stdin)) {
        if (strstr(line, "\"load\"")) puts("{\"ok\":true}");
        else if (strstr(line, "\"time\"")) printf("{\"seconds\":%f}\n", cost * (1e-3 + getpid() % 7 * 1e-7));
        else puts("{\"error\":\"unsupported\"}");
        fflush(stdout);
    }
    return 0;
}
)");
        git({"init", "-q", "-b", "master"});
        commit("Start");
    }

    static std::string norm_costing(int cost) {
        return fmt::format("int norm_cost(void) {{ return {}; }}\n", cost);
    }

    /// With a space, as people's folders have.
    [[nodiscard]] std::filesystem::path root() const { return outside() / "my fork"; }
    [[nodiscard]] std::filesystem::path cache() const { return outside() / "cache"; }
    [[nodiscard]] const std::filesystem::path& outside() const { return scratch_.path(); }

    void write(const std::string& path, const std::string& contents) const {
        write_file(root() / path, contents);
    }

    /// Runs in the repository, away from the settings of whoever runs the tests.
    std::string run(const std::vector<std::string>& arguments) const {
        const Captured result = capture({arguments,
                                         {{"GIT_CONFIG_GLOBAL", "/dev/null"},
                                          {"GIT_DIR", std::nullopt},
                                          {"GIT_INDEX_FILE", std::nullopt}},
                                         root()});
        if (!result.exit.succeeded()) {
            throw std::runtime_error(arguments.front() + " failed: " + result.errors);
        }
        return result.output;
    }

    std::string git(std::vector<std::string> arguments) const {
        arguments.insert(arguments.begin(), {"git", "-c", "user.name=test", "-c", "user.email=test@invalid",
                                             "-c", "protocol.file.allow=always"});
        return run(arguments);
    }

    [[nodiscard]] std::string commit_of(const std::string& revision) const {
        return last_lines(git({"rev-parse", revision}), 1);
    }

    void commit(const std::string& subject) const {
        git({"add", "-A"});
        git({"commit", "-q", "-m", subject});
    }

    /// A branch off master that writes one file. The checkout ends on master.
    void branch(const std::string& name, const std::string& path, const std::string& contents) const {
        git({"checkout", "-q", "-b", name, "master"});
        write(path, contents);
        commit("Change " + path);
        git({"checkout", "-q", "master"});
    }

    /// Moves a branch to refs/pull/N/head of a new remote, so that its commit exists only there.
    void publish_as_pull_request(const std::string& branch, int number) const {
        const std::string remote = outside() / "remote.git";
        git({"init", "-q", "--bare", "-b", "master", remote});
        git({"remote", "add", "origin", remote});
        git({"push", "-q", "origin", "master", fmt::format("{}:refs/pull/{}/head", branch, number)});
        git({"branch", "-q", "-D", branch});
        git({"reflog", "expire", "--expire=now", "--all"});
        git({"prune"});
    }

    /// The branch's change as a file, sent through a shell pipeline such as "gzip | base64".
    [[nodiscard]] std::string patch_file(const std::string& branch, const std::string& name,
                                         const std::string& packing) const {
        const std::string file = outside() / name;
        run({"sh", "-c", fmt::format(R"(git diff "master...$0" | {} > "$1")", packing), branch, file});
        return file;
    }

    /// A sum of every file in the checkout and in .git.
    [[nodiscard]] std::string fingerprint() const {
        return run({"sh", "-c", "find . -type f -exec cksum {} + | sort"});
    }

private:
    ScratchFolder scratch_;
};

} // namespace fuselab::bench
