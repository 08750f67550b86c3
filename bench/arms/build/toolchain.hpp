// The programs that build: what they are as seen through --wrap and --env-script, and how to start them.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/system/command.hpp"

#include <span>

namespace fuselab::bench::builder {

struct Toolchain {
    bool has_ninja = false;
    bool has_ccache = false;
    std::string generator; // the one that the environment asks for, if any
    /// Changes with whatever could change the code that is compiled: the compilers, the variables that they
    /// and CMake read, and the processor and cards that "native" means.
    std::string identity;
};

/// `compilers` are those that the options name, beside the ones that CMake would find. Throws without cmake.
Toolchain inspect_toolchain(const BuildOptions& options, std::span<const std::string> compilers);

/// The command inside the user's wrapper and environment.
Command wrapped(const BuildOptions& options, std::span<const std::string> arguments,
                const Sandbox::Paths& writable = {});

/// What sourcing a bash script, such as oneAPI's setvars.sh, does to the environment.
EnvironmentChanges source_script(const std::filesystem::path& script);

/// The processors that this process may use, within its affinity mask and its control group's quota.
int usable_processors();

} // namespace fuselab::bench::builder
