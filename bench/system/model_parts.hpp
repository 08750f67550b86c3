// A model on disk is one file, or several named "NAME-00001-of-00003.gguf".
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace fuselab::bench {

/// In order, from the name of any one. They need not exist.
std::vector<std::filesystem::path> model_parts(const std::filesystem::path& file);

/// Of all its parts. Empty when one is missing.
std::optional<std::uintmax_t> model_file_bytes(const std::filesystem::path& file);

} // namespace fuselab::bench
