// The user's git repository, read but never written. Git runs with the repository's own settings and refs,
// while every new object goes to a store in the cache and every index is a private one.
#pragma once

#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench::builder {

struct GitCall {
    std::vector<std::string> arguments;
    std::filesystem::path index;     // needed by every command that uses one
    std::filesystem::path work_tree; // empty for the user's checkout
    std::string input;
};

class Repository {
public:
    /// Opens the repository that holds `folder`.
    Repository(const std::filesystem::path& folder, const std::filesystem::path& cache);

    /// The submodule at `path` of the checkout, where it is initialised. Its objects become readable here
    /// too.
    [[nodiscard]] std::optional<Repository> submodule(const std::string& path) const;

    /// The top of the checkout, or the folder of a bare repository.
    [[nodiscard]] const std::filesystem::path& root() const { return root_; }
    [[nodiscard]] const std::filesystem::path& git_folder() const { return git_folder_; }
    /// The same for all worktrees of a repository.
    [[nodiscard]] const std::filesystem::path& common_folder() const { return common_folder_; }
    [[nodiscard]] bool is_bare() const { return root_ == git_folder_; }
    [[nodiscard]] const std::filesystem::path& cache() const { return cache_; }

    [[nodiscard]] Captured attempt(const GitCall& call) const;
    /// The output without its last newline. Throws Error when git fails.
    std::string run(const GitCall& call) const;

    [[nodiscard]] std::optional<std::string> find_commit(const std::string& revision) const;
    /// Also finds a branch that only a remote has. Throws Error, offering the nearest branch or tag.
    [[nodiscard]] std::string commit_of(const std::string& revision) const;
    [[nodiscard]] std::string tree_of(const std::string& commit) const;
    [[nodiscard]] bool is_ancestor(const std::string& ancestor, const std::string& descendant) const;
    [[nodiscard]] bool has_path(const std::string& tree, const std::filesystem::path& path) const;

    /// A commit of what `index` holds. The same tree and parent always give the same commit.
    [[nodiscard]] std::string commit_index(const std::filesystem::path& index,
                                           const std::string& parent) const;

    /// A place for an index, which is removed with the folder.
    [[nodiscard]] ScratchFolder scratch() const { return ScratchFolder(store_); }

private:
    void locate(const std::filesystem::path& folder);
    void share_objects() const;

    std::filesystem::path cache_;
    std::filesystem::path store_;
    std::filesystem::path root_;
    std::filesystem::path git_folder_;
    std::filesystem::path common_folder_;
    std::shared_ptr<FileLock> lease_;
};

/// The entries of git's output, which end in `terminator`.
std::vector<std::string> entries_of(std::string_view output, char terminator);

/// The start of a commit's name, for people.
std::string abbreviated(const std::string& commit);

} // namespace fuselab::bench::builder
