// A model on disk, in one GGUF file or in several parts, mapped for as long as this object lives.
#pragma once

#include "engine/formats/gguf/parse.hpp"

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::engine {

/// A whole file, mapped read-only.
class MappedFile {
public:
    /// Throws bad_input if the path is not a readable file. The message leaves the path to the caller.
    explicit MappedFile(const std::filesystem::path& path);

    [[nodiscard]] std::span<const std::byte> bytes() const { return {first_.get(), size_}; }

private:
    std::shared_ptr<const std::byte> first_;
    std::size_t size_ = 0;
};

class GgufFile {
public:
    /// `path` is the file, or any part named `NAME-00001-of-00003.gguf`. Throws bad_input, naming the file.
    explicit GgufFile(const std::filesystem::path& path);

    /// Of the first part.
    [[nodiscard]] const Metadata& metadata() const { return contents_.metadata; }

    /// Of all parts, in order.
    [[nodiscard]] const std::vector<GgufTensor>& tensors() const { return contents_.tensors; }

    /// Null if there is none of that name.
    [[nodiscard]] const GgufTensor* find(std::string_view name) const;

private:
    GgufContents read_part(const std::filesystem::path& path);
    void read_all_parts(const std::filesystem::path& any_part, std::int64_t count);

    std::vector<MappedFile> parts_;
    GgufContents contents_;
    std::map<std::string, std::size_t, std::less<>> index_;
};

} // namespace fuselab::engine
