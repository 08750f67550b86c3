// A whole file, mapped read-only.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace fuselab::engine {

class MappedFile {
public:
    /// Throws bad_input if the path is not a readable file. The message leaves the path to the caller.
    explicit MappedFile(const std::filesystem::path& path);

    [[nodiscard]] std::span<const std::byte> bytes() const { return {first_.get(), size_}; }

private:
    std::shared_ptr<const std::byte> first_;
    std::size_t size_ = 0;
};

} // namespace fuselab::engine
