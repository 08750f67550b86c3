// What earlier runs can tell a new one.
#pragma once

#include "bench/core/run.hpp"
#include "bench/store/database.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct AskedRun {
    std::int64_t id = 0;
    std::vector<std::string> settings; // Provenance::settings
};

/// How each run was asked for: those begun in `folder` first, and the newest first.
std::vector<AskedRun> asked_runs(Database& database, const std::filesystem::path& folder);

/// For each cell, in its test's unit, the base's figure in the last run of that model, test and settings with
/// the same base. The file may be of any version, or absent, and is not changed.
std::vector<std::optional<double>> earlier_figures(const std::filesystem::path& file, const Run& run);

} // namespace fuselab::bench
