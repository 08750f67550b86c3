// A stage is the one source and build tree in which all arms of a repository and configuration are compiled,
// in turn. Checking out another arm rewrites only the files that differ, so the build tool recompiles only
// what depends on them, with or without ccache. The source has no .git: a commit name compiled in would spoil
// that.
//
// Finished arms are copies. While nothing is being built, the stage is parked under another name, so that a
// path into it that was compiled into an arm leads nowhere, and never to another arm's files.
#pragma once

#include "bench/arms/build/cache.hpp"
#include "bench/arms/build/options.hpp"
#include "bench/arms/build/repository.hpp"

#include <map>
#include <set>
#include <span>

namespace fuselab::bench::builder {

class Stage {
public:
    /// Waits for any other process that is building here.
    Stage(const Repository& repository, const std::string& configuration_identity, const Progress& progress);
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage();

    [[nodiscard]] std::filesystem::path root() const { return entry_.folder() / "open"; }
    [[nodiscard]] std::filesystem::path source() const { return root() / "source"; }
    [[nodiscard]] std::filesystem::path build() const { return root() / "build"; }

    /// Parks the stage now and goes on in a copy that is thrown away, so that a stranger's build leaves
    /// nothing for later arms, and cannot write to sources that earlier ones share by hard links.
    void use_a_copy();
    /// Takes from the source and the build whatever could lead a reader out of them.
    void disarm() const;

    /// A file for what is known of the tree. A copy has its own.
    [[nodiscard]] std::filesystem::path record(const char* name) const;

    /// A build tool's command, inside the user's wrapper.
    [[nodiscard]] Command command(const BuildOptions& options, std::span<const std::string> arguments) const;

    void check_out(const std::string& tree);

    /// Whether CMake's cache still suits the tree. It would keep the old default of an option that a patch
    /// changes, so it is dropped, though not the compiled objects, unless only sources differ since it was
    /// written.
    bool keep_cmake_cache(const std::string& tree, const std::string& arguments);
    void configured(const std::string& tree, const std::string& arguments) const;

    /// CMake names the variables that the project never read only when it writes a new cache.
    void keep_unused_variables(const std::vector<std::string>& names) const;
    [[nodiscard]] std::vector<std::string> unused_variables() const;

    /// Between these two calls, a process that is killed may leave a half-written file that looks up to date.
    /// The next holder of the stage removes those.
    void start_compiling(const std::set<std::string>& artifacts) const;
    void end_compiling() const;

    /// All that a target of any arm has made here, from the build folder.
    [[nodiscard]] std::set<std::string> artifacts() const;

    /// Each object file, from the build folder, and when it was written.
    [[nodiscard]] std::map<std::string, std::filesystem::file_time_type> objects() const;

private:
    void remove_root() const;
    void remove_doubtful_files() const;
    void let_the_clock_advance() const;

    const Repository& repository_;
    CacheEntry entry_;
    FileLock lock_;
    bool is_copy_ = false;
};

/// Whether it is a file that CMake hands to a compiler, and does not read itself.
bool is_source_or_text(const std::filesystem::path& file);

/// Whether a file is an artifact, or a version of one: "libggml.so.0.9" of "libggml.so".
bool is_artifact(const std::string& file, const std::set<std::string>& artifacts);

} // namespace fuselab::bench::builder
