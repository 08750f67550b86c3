// Brings quantized weights from GGUF's blocks to the tiles that the kernels read.
#pragma once

#include "engine/backends/cuda/kernels/launch.hpp"
#include "engine/formats/data_type.hpp"

#include <cstdint>

namespace fuselab::engine::cuda {

/// A matrix may be repacked in pieces, each of which starts at a multiple of this many rows.
inline constexpr std::int64_t repack_rows = 16;

/// The size on the card of that many rows of one matrix, of any type.
std::size_t packed_bytes(DataType type, std::int64_t width, std::int64_t rows);

/// Weights of one or two bits have kernels of their own, so a launch cannot mix them with others.
bool is_low_bit(DataType type);

struct Repack {
    const std::byte* blocks = nullptr; // whole rows, one after another, on the card
    std::byte* tiles = nullptr;        // zeroed
    int width = 0;
    int rows = 0;
};

Launch repack_launch(DataType type, const Repack& piece);

} // namespace fuselab::engine::cuda
