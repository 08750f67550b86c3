// Walks and removes folders that another program fills, and may still be changing. No link is followed.
#pragma once

#include "bench/system/descriptor.hpp"

#include <sys/stat.h>

#include <cstddef>
#include <filesystem>
#include <functional>

namespace fuselab::bench {

/// `name` within `parent`, unless it is a link or no folder. Without a parent it is a path.
Descriptor open_folder(const std::filesystem::path& name, const Descriptor& parent = {});

using EntryVisitor = std::function<void(const std::filesystem::path& relative, const struct stat& status)>;

/// Visits all that lies below the folder. False when some of it was left out: a folder that cannot be read or
/// is nested over 64 deep, or the entries after `most_entries`.
bool walk_tree(const Descriptor& folder, std::size_t most_entries, const EntryVisitor& visit);

/// Whatever its depth and its permissions. False when something is left.
bool remove_tree(const std::filesystem::path& folder);

} // namespace fuselab::bench
