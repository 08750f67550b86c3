#include "bench/arms/build/repository.hpp"

#include "bench/arms/build/cache.hpp"
#include "bench/system/own_environment.hpp"
#include "engine/base/spelling.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

/// Settings that would make git run the user's hooks, write to the repository, or check out part of a tree.
constexpr std::array overridden_settings = {
    "core.hooksPath=/dev/null",  "core.fsmonitor=false",         "core.splitIndex=false",
    "core.untrackedCache=false", "core.sparseCheckout=false",    "core.safecrlf=false",
    "core.trustctime=false",     "core.quotePath=false",         "gc.auto=0",
    "maintenance.auto=false",    "fetch.writeCommitGraph=false", "submodule.recurse=false",
    "rerere.enabled=false",      "commit.gpgSign=false"};

std::string first_line(std::string_view text) {
    return std::string(text.substr(0, text.find('\n')));
}

} // namespace

Repository::Repository(const fs::path& folder, const fs::path& cache) : cache_(cache) {
    locate(folder);
    const CacheEntry entry(cache, CacheKind::objects, git_folder_.string());
    lease_ = entry.lease();
    entry.mark_used(root_.string());
    store_ = entry.folder();
    share_objects();
}

void Repository::locate(const fs::path& folder) {
    if (!fs::is_directory(folder)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the repository '{}' is not a folder", folder.string()));
    }
    // --show-toplevel comes last because it fails in a bare repository.
    const Captured found =
        capture({{"git", "rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-toplevel"},
                 git_environment(),
                 folder});
    const std::vector<std::string> paths = entries_of(found.output, '\n');
    if (paths.size() < 2) {
        throw Error(
            ErrorKind::bad_input,
            fmt::format("git cannot use '{}' ({})", fs::canonical(folder).string(), first_line(found.errors)),
            "name a repository with --repo");
    }
    git_folder_ = fs::canonical(paths[0]);
    common_folder_ = fs::canonical(folder / paths[1]);
    root_ = paths.size() > 2 ? fs::canonical(paths[2]) : git_folder_;
}

void Repository::share_objects() const {
    const fs::path list = store_ / "info/alternates";
    const std::string listed = fs::exists(list) ? read_file(list) : "";
    const std::string line = (common_folder_ / "objects").string() + "\n";
    if (listed.find(line) == std::string::npos) {
        write_file(list, listed + line);
    }
}

std::optional<Repository> Repository::submodule(const std::string& path) const {
    if (!fs::exists(root_ / path / ".git")) {
        return std::nullopt;
    }
    Repository inner = *this;
    inner.locate(root_ / path);
    inner.share_objects();
    return inner;
}

Captured Repository::attempt(const GitCall& call) const {
    Command command{{"git"}, git_environment(), call.work_tree.empty() ? root_ : call.work_tree};
    for (const char* setting : overridden_settings) {
        command.arguments.insert(command.arguments.end(), {"-c", setting});
    }
    command.arguments.insert(command.arguments.end(), call.arguments.begin(), call.arguments.end());
    command.environment["GIT_DIR"] = git_folder_;
    command.environment["GIT_OBJECT_DIRECTORY"] = store_;
    command.environment["GIT_INDEX_FILE"] = call.index.empty() ? store_ / "no-index" : call.index;
    if (!call.work_tree.empty() || !is_bare()) {
        command.environment["GIT_WORK_TREE"] = command.folder;
    }
    for (const std::string role : {"GIT_AUTHOR_", "GIT_COMMITTER_"}) {
        command.environment[role + "NAME"] = "fuselab";
        command.environment[role + "EMAIL"] = "fuselab@invalid";
        command.environment[role + "DATE"] = "2000-01-01T00:00:00Z";
    }
    return capture(command, {.input = call.input, .output_limit_bytes = 1U << 30U});
}

std::string Repository::run(const GitCall& call) const {
    Captured result = attempt(call);
    if (!result.exit.succeeded() || result.truncated) {
        throw Error(ErrorKind::system,
                    fmt::format("git {} failed in {}: {}", call.arguments.front(), root_.string(),
                                result.errors.empty() ? result.exit.describe() : first_line(result.errors)));
    }
    if (result.output.ends_with('\n')) {
        result.output.pop_back();
    }
    return std::move(result.output);
}

std::optional<std::string> Repository::find_commit(const std::string& revision) const {
    const Captured result =
        attempt({{"rev-parse", "--quiet", "--verify", "--end-of-options", revision + "^{commit}"}});
    const bool found = result.exit.succeeded() && !result.output.starts_with('^');
    return found ? std::optional(first_line(result.output)) : std::nullopt;
}

std::string Repository::commit_of(const std::string& revision) const {
    if (const std::optional<std::string> commit = find_commit(revision)) {
        return *commit;
    }
    std::vector<std::string> remotes = entries_of(run({{"remote"}}), '\n');
    std::erase_if(remotes, [&](const std::string& remote) { return !find_commit(remote + "/" + revision); });
    if (remotes.size() == 1) {
        return *find_commit(remotes.front() + "/" + revision);
    }
    const std::vector<std::string> names =
        entries_of(run({{"for-each-ref", "--format=%(refname:short)"}}), '\n');
    const std::optional<std::string> nearest =
        remotes.empty() ? nearest_spelling(revision, names) : remotes.front() + "/" + revision;
    throw Error(ErrorKind::bad_input,
                fmt::format("{} has no branch, tag or commit '{}'", root_.string(), revision),
                nearest ? fmt::format("did you mean '{}'?", *nearest) : "");
}

std::string Repository::tree_of(const std::string& commit) const {
    return run({{"rev-parse", commit + "^{tree}"}});
}

bool Repository::is_ancestor(const std::string& ancestor, const std::string& descendant) const {
    return attempt({{"merge-base", "--is-ancestor", ancestor, descendant}}).exit.succeeded();
}

bool Repository::has_path(const std::string& tree, const fs::path& path) const {
    return attempt({{"rev-parse", "--quiet", "--verify", tree + ":" + path.lexically_normal().string()}})
        .exit.succeeded();
}

std::string Repository::commit_index(const fs::path& index, const std::string& parent) const {
    const std::string tree = run({{"write-tree"}, index});
    return run({{"commit-tree", "-p", parent, "-m", "fuselab", tree}});
}

std::vector<std::string> entries_of(std::string_view output, char terminator) {
    std::vector<std::string> entries;
    while (!output.empty()) {
        const std::size_t length = std::min(output.find(terminator), output.size());
        entries.emplace_back(output.substr(0, length));
        output.remove_prefix(std::min(length + 1, output.size()));
    }
    return entries;
}

std::string abbreviated(const std::string& commit) {
    return commit.substr(0, 12);
}

} // namespace fuselab::bench::builder
