// What the reader and the writer of GGUF files share: the format's constants, and a tensor's description.
#pragma once

#include "engine/base/error.hpp"
#include "engine/formats/data_type.hpp"
#include "engine/formats/gguf/metadata.hpp"

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace fuselab::engine {

static_assert(std::endian::native == std::endian::little, "GGUF files are mapped, and are little-endian");

inline constexpr std::string_view gguf_magic = "GGUF";
inline constexpr std::uint32_t gguf_version = 3;

/// GGUF's dimensions 0, 1 and 2, named as in a graph's Tensor.
struct TensorInfo {
    std::string name;
    DataType type = DataType::f32;
    std::int64_t width = 1;
    std::int64_t rows = 1;
    std::int64_t matrices = 1;

    [[nodiscard]] std::size_t row_bytes() const { return bytes_of(type, width); }
    [[nodiscard]] std::size_t bytes() const {
        return row_bytes() * static_cast<std::size_t>(rows * matrices);
    }
};

/// Throws bad_input, naming the type and the tensor, if the engine lacks it.
DataType weight_type_numbered(std::uint32_t number, std::string_view tensor);

/// The tensor data, and each tensor in it, start at a multiple of this.
std::size_t data_alignment(const Metadata& metadata);

constexpr std::size_t aligned_up(std::size_t bytes, std::size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

/// A name from a file, in quotes and safe to show on one line.
std::string quoted_name(std::string_view name);

inline Error malformed(const std::string& cause, const std::string& remedy = {}) {
    return {ErrorKind::bad_input, cause, remedy};
}

} // namespace fuselab::engine
