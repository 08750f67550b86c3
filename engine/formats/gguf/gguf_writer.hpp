// Writes a GGUF file whose tensors are filled in any order, from any number of threads. The file gets its
// name only when it is whole, so a failed or killed writer leaves an older file as it was.
#pragma once

#include "engine/formats/gguf/descriptor.hpp"
#include "engine/formats/gguf/format.hpp"

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace fuselab::engine {

class GgufWriter {
public:
    GgufWriter(std::filesystem::path path, const Metadata& metadata, std::span<const TensorInfo> tensors);
    ~GgufWriter();

    /// Fills part of the tensor with that index, from `offset` bytes into it. What is never written is zero.
    void write(std::size_t tensor, std::span<const std::byte> bytes, std::size_t offset = 0) const;

    void commit();

private:
    struct Extent {
        std::size_t start = 0;
        std::size_t bytes = 0;
    };

    int open_draft();
    void write_at(std::size_t position, std::span<const std::byte> bytes) const;
    [[nodiscard]] Error failure() const;

    std::filesystem::path path_;
    std::filesystem::path draft_path_;
    Descriptor draft_;
    std::string header_;
    std::vector<Extent> extents_; // from the end of the header
    std::size_t data_bytes_ = 0;
};

} // namespace fuselab::engine
