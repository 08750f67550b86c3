// Confines a stranger's program with bubblewrap. It has no network, sees no other process, and of the files
// sees the system's programs and libraries, the GPUs, what it is shown, and a scratch space that is new at
// each start. The program in warden/ sets that up, and stops whatever goes past the caps.
#pragma once

#include "bench/core/properties.hpp"

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// For one start of a program, with all that it starts.
struct SandboxCaps {
    std::int64_t memory_bytes = usual_memory_bytes();
    std::int64_t threads = 4096;
    std::int64_t disk_bytes = 30'000'000'000; // in all the places that it can write to

    /// Three quarters of the machine's.
    static std::int64_t usual_memory_bytes();
};

struct Sandbox {
    using Paths = std::vector<std::filesystem::path>;

    // All absolute. What does not exist is left out.
    Paths readable;
    Paths secret; // hidden even where they lie inside something that is shown
    SandboxCaps caps;

    /// The words that go before a command. It inherits the environment: see ScopedEnvironment.
    [[nodiscard]] std::vector<std::string> wrapper(const Paths& writable = {}) const;

    /// Throws, with bubblewrap's own complaint, when it cannot start a program here.
    void require_working() const;
};

/// Whether these words, which go before a command, put it into a sandbox.
bool is_sandbox(std::span<const std::string> wrapper);

// A path for a single start of a program travels in its environment, one a line, so that the wrappers of two
// arms stay the same. Outside a sandbox the variables do nothing.
inline constexpr const char* readable_variable = "FUSELAB_READABLE";
inline constexpr const char* writable_variable = "FUSELAB_WRITABLE";
EnvironmentChanges with_readable(EnvironmentChanges environment, const std::filesystem::path& path);
/// To read what it writes there, use an Outbox.
EnvironmentChanges with_writable(EnvironmentChanges environment, const std::filesystem::path& folder);

/// Makes a folder that a confined program has written to, and has left, safe to read from outside: takes away
/// pipes, sockets, and links that may lead out of `root`, and gives the owner access to the rest.
void disarm(const std::filesystem::path& folder, const std::filesystem::path& root);

} // namespace fuselab::bench
