// The targets of a configured project, from CMake's file API, and the choice of which of them to build.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/core/arm.hpp"

#include <map>
#include <set>
#include <span>

namespace fuselab::bench::builder {

struct Target {
    bool is_executable = false;
    std::vector<std::string> artifacts;    // from the build folder
    std::vector<std::string> dependencies; // names of targets
    std::map<std::string, std::size_t>
        sources_by_level;   // of host code: "-O3", or "-O0" where no flag gives one
    bool is_aligned = true; // all of that code
};

struct CodeModel {
    std::string build_type;
    std::map<std::string, Target> targets;
    std::string compilers; // "CXX: GNU 12.2.0, CUDA: NVIDIA 13.0.88"

    std::set<std::string> files; // that CMake read, and the sources and libraries that the targets may read
    std::set<std::string> system_folders; // where the compilers look for headers and libraries

    /// These targets, or all when there are none, with those that they depend on.
    [[nodiscard]] std::vector<const Target*> needed_for(std::vector<std::string> names) const;
    /// The files that building these targets, or all when there are none, brings up to date.
    [[nodiscard]] std::set<std::string> artifacts_of(const std::vector<std::string>& names) const;
};

/// The last -O among a compiler's flags, which is the one that counts.
std::string optimisation_level(std::span<const std::string> flags);

/// Before configuring: makes CMake write what read_code_model() reads.
void request_code_model(const std::filesystem::path& build_folder);

/// A generator with several configurations gives that of `build_type`.
CodeModel read_code_model(const std::filesystem::path& build_folder, const std::string& build_type);

struct BuildPlan {
    Family family = Family::other;
    std::vector<std::string> targets; // empty for all
    std::string program; // a path from the build folder or the source; empty when the family has its own
};

/// Only what the run needs is built. Fails, as bad input, for a target that the project lacks.
Outcome<BuildPlan> plan_build(const CodeModel& model, const BuildOptions& options);

} // namespace fuselab::bench::builder
