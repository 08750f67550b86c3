// A folder in which one program leaves files for the lab. The program may be a stranger's, and may still be
// running, so only regular files are read, no link is followed, and nothing is waited for.
#pragma once

#include "bench/core/properties.hpp"
#include "bench/system/files.hpp"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// It stays readable after its name, or its outbox, has gone.
class OutboxFile {
public:
    OutboxFile(Descriptor file, std::uint64_t size) : file_(std::move(file)), size_(size) {}

    /// In bytes, as it was when it was opened.
    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// False unless all of `bytes` could be filled.
    [[nodiscard]] bool read(std::uint64_t offset, std::span<std::byte> bytes) const;

private:
    Descriptor file_;
    std::uint64_t size_;
};

class Outbox {
public:
    static constexpr std::size_t most_files = 100'000;

    /// For the program. The lab must open nothing by this path once the program has started.
    [[nodiscard]] const std::filesystem::path& path() const { return folder_.path(); }
    /// `environment` with what lets a sandboxed program write here. No other program sees the folder.
    [[nodiscard]] EnvironmentChanges shown_in(EnvironmentChanges environment) const;

    /// Its regular files and those of its subfolders, sorted. It looks at `most_files` entries at most.
    [[nodiscard]] std::vector<std::filesystem::path> names() const;
    /// Empty unless a regular file is there.
    [[nodiscard]] std::optional<OutboxFile> open(const std::filesystem::path& name) const;
    /// The whole file. Empty, too, when it is longer than the limit.
    [[nodiscard]] std::optional<std::string> read(const std::filesystem::path& name,
                                                  std::size_t limit_bytes) const;
    /// Of a file that lies directly in it.
    void remove(const std::filesystem::path& name) const;

private:
    ScratchFolder folder_;
};

} // namespace fuselab::bench
