// Finds the commits of a pull request under refs/pull/, as GitHub and Gitea publish them.
#pragma once

#include "bench/arms/build/repository.hpp"

namespace fuselab::bench::builder {

struct PullRequest {
    std::string head;
    std::optional<std::string> target; // the tip of the branch that it asks to join, where the remote tells
    std::string origin;                // the remote, or "this repository"
};

/// Asks `remote`; without one, upstream or else origin, and then the repository's own refs.
PullRequest fetch_pull_request(const Repository& repository, const std::string& number,
                               const std::string& remote, std::vector<std::string>& warnings);

} // namespace fuselab::bench::builder
