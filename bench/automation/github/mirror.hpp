// A bare repository of the watcher's own, which heads are fetched into and built from.
#pragma once

#include "bench/automation/github/project.hpp"
#include "bench/system/capture.hpp"

namespace fuselab::bench::github {

class Mirror {
public:
    /// `token` may be empty. It reaches git through its environment alone, and is sent to no other URL.
    Mirror(std::filesystem::path folder, std::string url, const std::string& token);

    /// Makes `pr:N` mean the request's head here, and gives its merge-base with the branch that it asks to
    /// join. Empty when what came is another commit than the one that was trusted.
    [[nodiscard]] std::optional<std::string> fetch(const Pull& pull) const;

private:
    std::string git(std::vector<std::string> arguments, EnvironmentChanges environment = {}) const;

    std::filesystem::path folder_;
    std::string url_;
    EnvironmentChanges credentials_;
};

/// Whether `clone_url` is of the same service as the API, which may then see the token.
bool shares_token(const std::string& api_url, const std::string& clone_url);

} // namespace fuselab::bench::github
