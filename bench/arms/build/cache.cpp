#include "bench/arms/build/cache.hpp"

#include "bench/system/sha256.hpp"

#include <algorithm>
#include <chrono>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t name_length = 16;
constexpr const char* label_file = "label";
constexpr const char* removed_ending = ".removed";

fs::path lock_file_of(const fs::path& folder) {
    const fs::path kind = folder.parent_path();
    return kind.parent_path() / "locks" / (kind.filename().string() + "-" + folder.stem().string());
}

std::shared_ptr<FileLock> lease_of(const fs::path& folder) {
    auto lock = std::make_shared<FileLock>(lock_file_of(folder));
    lock->lock(FileLock::Mode::shared);
    return lock;
}

/// The cache folder is the user's choice and may hold anything, so only names of fuselab's making count.
bool is_entry(CacheKind kind, const fs::directory_entry& entry) {
    const std::string name = entry.path().stem().string();
    if (kind == CacheKind::models) {
        const fs::path ending = entry.path().extension();
        return entry.is_regular_file() && !entry.is_symlink() && name.starts_with("synth-") &&
               (ending == ".gguf" || ending == removed_ending);
    }
    return entry.is_directory() && !entry.is_symlink() && name.size() == name_length &&
           name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// A build may be changing the folder, so a file that has gone is no error.
std::uintmax_t bytes_in(const fs::path& folder) {
    std::uintmax_t bytes = 0;
    std::error_code ended;
    for (fs::recursive_directory_iterator file(folder, ended); !ended && file != fs::end(file);
         file.increment(ended)) {
        std::error_code gone;
        const std::uintmax_t size = file->is_symlink(gone) ? 0 : file->file_size(gone);
        const std::uintmax_t links = gone ? 0 : file->hard_link_count(gone);
        bytes += gone || links == 0 ? 0 : size / links;
    }
    return bytes;
}

/// Since the mark was last written or, where there is none, the entry itself.
double idle_seconds_of(const fs::path& entry, const fs::path& mark) {
    const std::chrono::duration<double> idle =
        fs::file_time_type::clock::now() - fs::last_write_time(fs::exists(mark) ? mark : entry);
    return std::max(idle.count(), 0.0);
}

CachedItem item_of(CacheKind kind, const fs::path& entry) {
    if (kind == CacheKind::models) {
        return {kind, entry, "a synthetic model", fs::file_size(entry),
                idle_seconds_of(entry, lock_file_of(entry))};
    }
    const fs::path label = entry / label_file;
    return {kind, entry, fs::exists(label) ? read_file(label) : "unfinished", bytes_in(entry),
            idle_seconds_of(entry, label)};
}

/// The rename comes first, so that an entry that is half removed is never found.
bool remove_unless_used(const fs::path& folder) {
    FileLock lock(lock_file_of(folder));
    if (!lock.try_lock()) {
        return false;
    }
    const fs::path doomed = fs::path(folder).replace_extension(removed_ending);
    if (doomed != folder && fs::exists(folder)) {
        fs::remove_all(doomed);
        fs::rename(folder, doomed);
    }
    fs::remove_all(doomed);
    return true;
}

} // namespace

CacheEntry::CacheEntry(const fs::path& cache, CacheKind kind, std::string_view identity)
    : folder_(cache / bench::name_of(kind) / sha256(identity).substr(0, name_length)) {}

fs::path CacheEntry::lock_file() const {
    return lock_file_of(folder_);
}

std::shared_ptr<FileLock> CacheEntry::lease() const {
    return lease_of(folder_);
}

void CacheEntry::mark_used(std::string_view label) const {
    write_file(folder_ / label_file, label);
}

std::shared_ptr<FileLock> lease_model(const fs::path& file) {
    auto lock = lease_of(file);
    std::error_code another_users;
    fs::last_write_time(lock_file_of(file), fs::file_time_type::clock::now(), another_users);
    return lock;
}

std::vector<CachedItem> list_cache(const fs::path& cache) {
    std::vector<CachedItem> items;
    for (const CacheKind kind :
         {CacheKind::builds, CacheKind::stages, CacheKind::objects, CacheKind::logs, CacheKind::models}) {
        std::error_code absent;
        for (const fs::directory_entry& entry :
             fs::directory_iterator(cache / bench::name_of(kind), absent)) {
            if (is_entry(kind, entry)) {
                items.push_back(item_of(kind, entry.path()));
            }
        }
    }
    std::ranges::sort(items, {}, &CachedItem::idle_seconds);
    return items;
}

Pruned prune_cache(const fs::path& cache, const PruneRule& rule) {
    Pruned pruned;
    std::uintmax_t newer_bytes = 0;
    for (const CachedItem& item : list_cache(cache)) {
        newer_bytes += item.bytes;
        const bool is_old = rule.idle_seconds && item.idle_seconds >= *rule.idle_seconds;
        if (is_old || (rule.keep_bytes && newer_bytes > *rule.keep_bytes)) {
            (remove_unless_used(item.folder) ? pruned.removed : pruned.in_use).push_back(item);
        }
    }
    return pruned;
}

} // namespace fuselab::bench::builder
