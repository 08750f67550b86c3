// The environment that the lab itself was given, and what of it the programs that it starts may see.
#pragma once

#include "bench/core/properties.hpp"

#include <span>
#include <string>

namespace fuselab::bench {

/// Changes this process's own environment, and so that of all that it starts, until it is destroyed. Clearing
/// it inside the sandbox would not do: bubblewrap's first process shows what it was started with.
class ScopedEnvironment {
public:
    explicit ScopedEnvironment(const EnvironmentChanges& changes);
    ScopedEnvironment(const ScopedEnvironment&) = delete;
    ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
    ~ScopedEnvironment();

private:
    EnvironmentChanges before_;
};

/// Unsets every variable but those that compilers and GPU runtimes read, and those named.
EnvironmentChanges without_private_variables(std::span<const std::string> also_kept);

/// Unsets every variable whose value holds the text.
EnvironmentChanges without_variables_holding(const std::string& secret);

/// For every call of git. The lab may itself run from a git hook, whose variables name another repository.
EnvironmentChanges git_environment();

} // namespace fuselab::bench
