// Whole files, scratch folders and locks. Errors name the path.
#pragma once

#include "bench/system/descriptor.hpp"

#include <filesystem>
#include <string>
#include <string_view>

namespace fuselab::bench {

/// Reads pipes too. A file that is missing, unreadable or longer than the limit is bad input.
std::string read_file(const std::filesystem::path& file, std::size_t limit_bytes = 256U << 20U);

/// Makes its folder, and puts the file in place whole or not at all.
void write_file(const std::filesystem::path& file, std::string_view contents);

void make_folders(const std::filesystem::path& folder);

/// By their names alone, following no link. A folder is inside itself.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

using Patterns = std::initializer_list<const char*>;

/// Whether any of these shell patterns does.
bool matches(const std::string& name, Patterns patterns);

/// A new private folder that is removed with all that it holds. One whose process was killed is removed when
/// the next is made beside it.
class ScratchFolder {
public:
    /// In the system's folder for temporary files, unless a parent is given.
    explicit ScratchFolder(const std::filesystem::path& parent = {});
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
    Descriptor in_use_; // the folder itself, locked
};

/// Keeps processes apart. The system releases it when its holder dies.
class FileLock {
public:
    enum class Mode { exclusive, shared };

    /// Makes the file if need be, and does not lock it yet.
    explicit FileLock(const std::filesystem::path& file);

    [[nodiscard]] bool try_lock(Mode mode = Mode::exclusive);
    void lock(Mode mode = Mode::exclusive);

private:
    Descriptor file_;
};

} // namespace fuselab::bench
