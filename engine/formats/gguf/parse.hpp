// Reads one GGUF file from memory. No count, length or offset in it is trusted.
#pragma once

#include "engine/formats/gguf/format.hpp"

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace fuselab::engine {

/// Each is far above what a real model needs. Arrays do not nest, as in llama.cpp.
struct GgufLimits {
    static constexpr std::uint64_t keys = 1U << 16U;
    static constexpr std::uint64_t tensors = 1U << 18U;
    static constexpr std::uint64_t name_bytes = 65535;
    static constexpr std::uint64_t header_bytes = 1U << 28U;
    static constexpr std::uint64_t texts = 1U << 23U; // in all arrays together
    static constexpr std::uint64_t dimension = (1U << 31U) - 1;
    static constexpr std::uint64_t tensor_values = 1ULL << 40U;
};

struct GgufTensor : TensorInfo {
    const std::byte* data = nullptr; // `bytes()` of them, inside the file or in `widened`
    std::shared_ptr<const std::vector<std::byte>> widened; // only for the few types of stand_ins.hpp
};

struct GgufContents {
    Metadata metadata;
    std::vector<GgufTensor> tensors; // in the file's order
};

/// The tensors point into `file`. Throws bad_input.
GgufContents parse_gguf(std::span<const std::byte> file);

} // namespace fuselab::engine
