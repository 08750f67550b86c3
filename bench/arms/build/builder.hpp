// Builds arms from a git repository with CMake, away from the user's checkout, and keeps them in the cache.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/core/arm.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/system/files.hpp"

#include <memory>
#include <span>

namespace fuselab::bench::builder {

struct BuiltArm {
    std::string text; // as typed; "git:<commit>" for a base that was worked out
    std::map<std::string, std::string> facts;
    std::optional<Failure> failure; // when set, what follows is empty

    std::filesystem::path folder; // a CMake build folder, as `dir:` takes it
    Family family = Family::other;
    std::vector<std::string> command;  // the program and its arguments; empty for llama.cpp without --program
    std::vector<std::string> compiled; // the sources that were compiled when it was built
    bool cached = false;
    std::shared_ptr<FileLock> lease; // while it is held, pruning spares the folder
};

struct BuiltArms {
    std::optional<BuiltArm> base;                 // empty for an arm that needs no build, such as `dir:`
    std::vector<std::optional<BuiltArm>> patches; // likewise, in the order given
    std::vector<std::string> warnings;
};

/// Without a base, it is the commit that the patches start from. A build that fails is a result. A ref, a
/// patch file or an option that is wrong throws Error before anything is built.
BuiltArms build_arms(const std::optional<std::string>& base, std::span<const std::string> patches,
                     const BuildOptions& options, const Progress& progress);

} // namespace fuselab::bench::builder
