// A thread repacks one row of one tile, and no two threads write the same byte.
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/backends/cuda/kernels/tiles.cuh"
#include "engine/formats/blocks.hpp"

namespace fuselab::engine::cuda {
namespace {

static_assert(repack_rows == strip_rows);

__device__ half to_device_half(Half value) {
    return __ushort_as_half(static_cast<unsigned short>(value));
}

/// One group of 32 values in a block of GGUF's.
template <class Block>
struct SourceGroup {
    const Block& block;
    int index; // within the block

    __device__ std::uint32_t quad(int half, int q) const {
        std::uint32_t codes = 0;
        for (int byte = 0; byte < 4; ++byte) {
            const int i = index * group_values + half * 16 + value_in_half(q, byte);
            if constexpr (std::is_same_v<Block, BlockQ8>) {
                codes |= static_cast<std::uint32_t>(block.codes[i] + Q8_0::zero) << (8 * byte);
            } else {
                codes |= static_cast<std::uint32_t>(block.code(i)) << (8 * byte);
            }
        }
        return codes;
    }

    __device__ void write_nibbles(Nibbles& nibbles, int group, int row) const {
        for (int q = 0; q < 4; ++q) {
            nibbles.groups[group][row].words[q] = (quad(0, q) & 0x0f0f0f0fU) | (quad(1, q) & 0x0f0f0f0fU)
                                                                                   << 4;
        }
    }

    __device__ void write_scales(SixBitScales& scales, int group, int row) const {
        const GroupScales& source = block.scales;
        const int minimum = source.group_min(index);
        scales.units[row] = {to_device_half(source.scale), to_device_half(source.min_scale)};
        scales.low[row][group] = source.group_scale(index) | (minimum & 3) << 6;
        scales.high[row] |= (minimum >> 2) << (4 * group);
    }
};

__device__ void write_group(Q4_0& tile, int group, int row, SourceGroup<BlockQ4> source) {
    tile.units[group][row % 8][row / 8] = to_device_half(source.block.scale);
    source.write_nibbles(tile.nibbles, group, row);
}

__device__ void write_group(Q8_0& tile, int group, int row, SourceGroup<BlockQ8> source) {
    tile.units[group][row % 8][row / 8] = to_device_half(source.block.scale);
    for (int half = 0; half < 2; ++half) {
        for (int q = 0; q < 4; ++q) {
            tile.codes[half][group][row].words[q] = source.quad(half, q);
        }
    }
}

__device__ void write_group(Q4_K& tile, int group, int row, SourceGroup<BlockQ4K> source) {
    source.write_scales(tile, group, row);
    source.write_nibbles(tile.nibbles, group, row);
}

__device__ void write_group(Q5_K& tile, int group, int row, SourceGroup<BlockQ5K> source) {
    source.write_scales(tile, group, row);
    source.write_nibbles(tile.nibbles, group, row);
    std::uint32_t fifth_bits = 0;
    for (int half = 0; half < 2; ++half) {
        for (int q = 0; q < 4; ++q) {
            fifth_bits |= ((source.quad(half, q) >> 4) & 0x01010101U) << (4 * half + q);
        }
    }
    tile.fifth_bits[group][row] = fifth_bits;
}

__device__ void write_group(Q6_K& tile, int group, int row, SourceGroup<BlockQ6K> source) {
    tile.units[row] = to_device_half(source.block.scale);
    source.write_nibbles(tile.nibbles, group, row);
    for (int half = 0; half < 2; ++half) {
        std::uint32_t top_bits = 0;
        for (int q = 0; q < 4; ++q) {
            top_bits |= ((source.quad(half, q) >> 4) & 0x03030303U) << (2 * q);
        }
        tile.top_bits[group][row][half] = top_bits;
        tile.multiples[group][row][half] = source.block.group_scales[2 * source.index + half];
    }
}

template <class Tile, class Block>
__global__ void repack_weights(const Repack piece) {
    const int tiles_per_strip = ceil_div(piece.width, tile_values);
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const int tile = thread / strip_rows;
    const int row_in_strip = thread % strip_rows;
    const int row = tile / tiles_per_strip * strip_rows + row_in_strip;
    if (row >= piece.rows) {
        return;
    }
    const Block* blocks = reinterpret_cast<const Block*>(piece.blocks) + row * (piece.width / Block::values);
    for (int group = 0; group < tile_groups; ++group) {
        const int first = tile % tiles_per_strip * tile_values + group * group_values;
        if (first < piece.width) {
            const SourceGroup<Block> source{blocks[first / Block::values],
                                            first % Block::values / group_values};
            write_group(reinterpret_cast<Tile*>(piece.tiles)[tile], group, row_in_strip, source);
        }
    }
}

} // namespace

std::size_t packed_bytes(DataType type, std::int64_t width, std::int64_t rows) {
    if (!is_quantized(type)) {
        return bytes_of(type, width * rows);
    }
    return static_cast<std::size_t>(ceil_div(rows, strip_rows) * ceil_div(width, tile_values)) *
           tile_bytes(type);
}

Launch repack_launch(DataType type, const Repack& piece) {
    constexpr int threads = 128;
    const int tile_rows = round_up(piece.rows, strip_rows) * ceil_div(piece.width, tile_values);
    const Grid grid{{ceil_div(tile_rows, threads)}, threads};
    switch (type) {
    case DataType::q4_0:
        return make_launch(repack_weights<Q4_0, BlockQ4>, grid, piece);
    case DataType::q4_k:
        return make_launch(repack_weights<Q4_K, BlockQ4K>, grid, piece);
    case DataType::q5_k:
        return make_launch(repack_weights<Q5_K, BlockQ5K>, grid, piece);
    case DataType::q6_k:
        return make_launch(repack_weights<Q6_K, BlockQ6K>, grid, piece);
    default:
        return make_launch(repack_weights<Q8_0, BlockQ8>, grid, piece);
    }
}

} // namespace fuselab::engine::cuda
