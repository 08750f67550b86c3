// Where fuselab keeps its things, and finds the files that travel with it. Nothing here makes a folder.
#pragma once

#include <filesystem>
#include <optional>

namespace fuselab::bench {

/// Builds, compiled workers and synthetic models: $FUSELAB_CACHE, or fuselab/ in the user's cache folder.
std::filesystem::path cache_folder();

/// $FUSELAB_DB, or fuselab/runs.db in the user's data folder.
std::filesystem::path default_database();

/// The folder of the running program. The workers are beside it, and injected libraries in ../lib/fuselab.
std::filesystem::path program_folder();

/// `relative` starts at the prefix: "share/fuselab/llama-worker", "lib/fuselab/libfuselab_cupti.so".
std::optional<std::filesystem::path> find_support_file(const std::filesystem::path& relative);

/// The same, for one that every installation has. Throws when it is missing.
std::filesystem::path support_file(const std::filesystem::path& relative);

} // namespace fuselab::bench
