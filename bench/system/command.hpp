// What to start: an argument vector, never a line for a shell.
#pragma once

#include "bench/core/properties.hpp"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

struct Command {
    std::vector<std::string> arguments; // the program first
    EnvironmentChanges environment;
    std::filesystem::path folder; // where it runs; empty for the lab's own
};

/// The variable as a process with these changes sees it.
std::optional<std::string> environment_value(const std::string& name, const EnvironmentChanges& changes = {});

/// The executable that `name` means to a process with these changes: a path as it is, or a bare name on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name,
                                                  const EnvironmentChanges& changes = {});

} // namespace fuselab::bench
