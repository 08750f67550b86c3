// Measures a pull request's head with the maintainer's profile, in a sandbox and a build cache of its own.
#pragma once

#include "bench/automation/github/watcher.hpp"
#include "bench/run/run_template.hpp"
#include "bench/system/sandbox.hpp"

namespace fuselab::bench {

struct Confinement {
    bool waived = false;
    std::vector<std::string> shown;     // further paths that the sandbox may read
    std::vector<std::string> variables; // further ones that it may see
    std::vector<std::filesystem::path> secrets;
    SandboxCaps caps;
    int cache_gigabytes = 30;
};

class HeadRunner {
public:
    /// `folder` is this watcher's alone. Throws for a bad profile, and when the sandbox does not work.
    HeadRunner(const RunTemplate& runs, RunContext context, Confinement confinement,
               const std::filesystem::path& folder, const std::filesystem::path& repository);

    [[nodiscard]] Run measure(const github::Job& job) const;

private:
    [[nodiscard]] EnvironmentChanges environment() const;
    [[nodiscard]] Sandbox sandbox() const;

    const RunTemplate& runs_;
    RunContext context_;
    Confinement confinement_;
    std::filesystem::path cache_;
    std::filesystem::path scratch_;
    RunRequest request_;
};

} // namespace fuselab::bench
