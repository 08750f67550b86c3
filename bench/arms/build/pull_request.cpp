#include "bench/arms/build/pull_request.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace fuselab::bench::builder {
namespace {

/// The first of upstream, origin and the others. Pull requests of a fork and of its upstream share their
/// numbers, so only one remote is ever asked.
std::string usual_remote(const Repository& repository) {
    const std::vector<std::string> remotes = entries_of(repository.run({{"remote"}}), '\n');
    for (const char* name : {"upstream", "origin"}) {
        if (std::ranges::find(remotes, name) != remotes.end()) {
            return name;
        }
    }
    return remotes.empty() ? "" : remotes.front();
}

/// A URL may hold a token, and this name is stored and shown.
std::string without_credentials(std::string remote) {
    const std::size_t scheme = remote.find("://");
    const std::size_t at = remote.rfind('@');
    if (scheme != std::string::npos && at != std::string::npos && at > scheme) {
        remote.erase(scheme + 3, at - scheme - 2);
    }
    return remote;
}

PullRequest fetch_listed(const Repository& repository, const std::string& remote, const std::string& prefix,
                         const std::map<std::string, std::string>& commits) {
    GitCall fetch{{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules",
                   "--no-prune", "--refmap=", "--", remote}};
    for (const auto& [name, commit] : commits) {
        fetch.arguments.push_back(name);
    }
    repository.run(fetch);
    PullRequest request{commits.at(prefix + "head"), std::nullopt, without_credentials(remote)};
    if (!repository.find_commit(request.head)) {
        throw Error(ErrorKind::system, fmt::format("{}head moved while it was fetched", prefix), "try again");
    }
    // The first parent of the trial merge is the branch that the request is aimed at, which need not be HEAD.
    if (commits.contains(prefix + "merge")) {
        request.target = repository.find_commit(commits.at(prefix + "merge") + "^1");
    }
    if (!request.target && commits.contains("HEAD")) {
        request.target = repository.find_commit(commits.at("HEAD"));
    }
    return request;
}

} // namespace

PullRequest fetch_pull_request(const Repository& repository, const std::string& number,
                               const std::string& remote, std::vector<std::string>& warnings) {
    if (number.empty() || number.find_first_not_of("0123456789") != std::string::npos) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not the number of a pull request", number));
    }
    const std::string prefix = "refs/pull/" + number + "/";
    const std::string asked = remote.empty() ? usual_remote(repository) : remote;
    std::string problem = "the repository has no remote";
    if (!asked.empty()) {
        const std::vector<std::string> wanted = {prefix + "head", prefix + "merge", "HEAD"};
        const Captured listing =
            repository.attempt({{"ls-remote", "--", asked, wanted[0], wanted[1], wanted[2]}});
        std::map<std::string, std::string> commits;
        for (const std::string& line : entries_of(listing.output, '\n')) {
            const std::vector<std::string> fields = entries_of(line, '\t');
            if (fields.size() == 2 && std::ranges::find(wanted, fields[1]) != wanted.end()) {
                commits[fields[1]] = fields[0];
            }
        }
        if (commits.contains(prefix + "head")) {
            return fetch_listed(repository, asked, prefix, commits);
        }
        problem = listing.exit.succeeded()
                      ? fmt::format("{} has no {}head", without_credentials(asked), prefix)
                      : fmt::format("{} cannot be read ({})", without_credentials(asked),
                                    listing.errors.substr(0, listing.errors.find('\n')));
    }
    const std::optional<std::string> own =
        remote.empty() ? repository.find_commit(prefix + "head") : std::nullopt;
    if (!own) {
        throw Error(ErrorKind::bad_input, problem, "name the remote that has the pull request with --remote");
    }
    if (!asked.empty()) {
        warnings.push_back(
            fmt::format("{}, so pr:{} is the repository's own {}head", problem, number, prefix));
    }
    return {*own, repository.find_commit(prefix + "merge^1"), "this repository"};
}

} // namespace fuselab::bench::builder
