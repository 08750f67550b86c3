// The large things in the cache folder: where each lives, who is using it, and how it is listed and pruned.
#pragma once

#include "bench/core/names.hpp"
#include "bench/system/files.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench::builder {

enum class CacheKind {
    builds,  // a finished arm
    stages,  // the tree in which the arms of one repository and configuration are compiled
    objects, // git objects of pull requests, patch files and worktrees
    logs,    // of a build that failed or is under way
    models,  // a synthetic model: a file, which the engine names and writes
};

constexpr std::array<std::string_view, 5> names_of(CacheKind) {
    return {"builds", "stages", "objects", "logs", "models"};
}

class CacheEntry {
public:
    /// The entry whose name is a hash of `identity`.
    CacheEntry(const std::filesystem::path& cache, CacheKind kind, std::string_view identity);

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
    /// Lock files stay outside the entries, so that removing an entry never splits its lock in two.
    [[nodiscard]] std::filesystem::path lock_file() const;
    /// A shared lock, which keeps pruning away.
    [[nodiscard]] std::shared_ptr<FileLock> lease() const;
    /// Makes the folder if need be, and records when it was last used and what to call it in a list.
    void mark_used(std::string_view label) const;

private:
    std::filesystem::path folder_;
};

/// Records that a cached model is used now, and keeps pruning away from it.
[[nodiscard]] std::shared_ptr<FileLock> lease_model(const std::filesystem::path& file);

struct CachedItem {
    CacheKind kind = CacheKind::builds;
    std::filesystem::path folder;
    std::string label;
    std::uintmax_t bytes = 0; // a file that several items share counts for each in part
    double idle_seconds = 0;
};

/// The most recently used first.
std::vector<CachedItem> list_cache(const std::filesystem::path& cache);

struct PruneRule {
    std::optional<double> idle_seconds;       // remove what has been idle for at least this long
    std::optional<std::uintmax_t> keep_bytes; // and the least recently used, until the rest fits
};

struct Pruned {
    std::vector<CachedItem> removed;
    std::vector<CachedItem> in_use; // the rule names them, but a run holds them
};

Pruned prune_cache(const std::filesystem::path& cache, const PruneRule& rule);

} // namespace fuselab::bench::builder
