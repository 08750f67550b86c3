// SHA-256 sums, as 64 lower-case hex digits.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

namespace fuselab::bench {

std::string sha256(std::string_view bytes);

std::string sha256_of_file(const std::filesystem::path& file);

/// The same, remembered in the cache folder until the file is changed or replaced. A CUDA library takes a
/// second to read.
std::string cached_sha256_of_file(const std::filesystem::path& file);

/// Adds the regular files that `sums` lacks, by their paths with links resolved. The names may come from a
/// program that ran behind `wrapper`. If that is a sandbox they are looked up and read inside it, so that the
/// program learns nothing by naming a file that it cannot see.
void add_sums(std::map<std::string, std::string>& sums, const std::set<std::filesystem::path>& names,
              std::span<const std::string> wrapper);

} // namespace fuselab::bench
