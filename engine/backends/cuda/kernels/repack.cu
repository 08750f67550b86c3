// A thread repacks one group of one row. Where threads share a word, each sets its own bits atomically.
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/backends/cuda/kernels/tiles.cuh"

namespace fuselab::engine::cuda {
namespace {

static_assert(repack_rows == strip_rows);

constexpr int repack_threads = 2 * strip_rows * tile_groups;

template <class Block>
__global__ void repack_weights(const Repack piece) {
    const int tiles_per_strip = ceil_div(piece.width, tile_values);
    const int thread = blockIdx.x * repack_threads + threadIdx.x;
    const int tile_index = thread / (strip_rows * tile_groups);
    const int group_index = thread / strip_rows % tile_groups;
    const int row = tile_index / tiles_per_strip * strip_rows + thread % strip_rows;
    const int first = tile_index % tiles_per_strip * tile_values + group_index * group_values;
    if (row >= piece.rows || first >= piece.width) {
        return;
    }
    const Block* blocks = reinterpret_cast<const Block*>(piece.blocks) + row * (piece.width / Block::values);
    const Group group = blocks[first / Block::values].group(first % Block::values / group_values);

    using Packed = Tile<typename Block::Code>;
    Packed& tile = reinterpret_cast<Packed*>(piece.tiles)[tile_index];
    const int r = row % row_pairs;
    const int side = row / row_pairs % 2;
    typename Packed::Factors factors{};
    factors.set({side, group_index, 0}, group);
    tile.factors.add_bits(r, factors);
#pragma unroll 1
    for (int i = 0; i < 8; ++i) {
        std::uint32_t codes = 0;
        for (int byte = 0; byte < 4; ++byte) {
            codes |= std::uint32_t{group.codes[i / 4 * 16 + value_in_half(i % 4, byte)]} << (8 * byte);
        }
        tile.codes.add_bits(4 * r + i % 4, Packed::Codes::with_only({side, group_index, i / 4}, codes));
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

bool is_low_bit(DataType type) {
    bool low = false;
    if (is_quantized(type)) {
        with_block(type, [&]<class Block>() { low = Block::Code::bits <= LowBit::most_bits; });
    }
    return low;
}

Launch repack_launch(DataType type, const Repack& piece) {
    const int groups = round_up(piece.rows, strip_rows) * ceil_div(piece.width, tile_values) * tile_groups;
    const Grid grid{{ceil_div(groups, repack_threads)}, repack_threads};
    Launch launch;
    with_block(type, [&]<class Block>() { launch = make_launch(repack_weights<Block>, grid, piece); });
    return launch;
}

} // namespace fuselab::engine::cuda
