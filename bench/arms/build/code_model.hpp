// The targets of a configured project, from CMake's file API, and the choice of which of them to build.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/core/arm.hpp"

#include <map>
#include <set>

namespace fuselab::bench::builder {

struct Target {
    bool is_executable = false;
    std::vector<std::string> artifacts;    // from the build folder
    std::vector<std::string> dependencies; // names of targets
};

struct CodeModel {
    std::string build_type;
    std::map<std::string, Target> targets;
    std::string compilers; // "CXX: GNU 12.2.0, CUDA: NVIDIA 13.0.88"

    /// The files that building these targets, or all when there are none, brings up to date.
    [[nodiscard]] std::set<std::string> artifacts_of(std::vector<std::string> names) const;
};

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
