// What both attention kernels are built from. They keep a running softmax, and read the cache once for all of
// a task's queries, a tile of rows at a time, through f32 scratch memory.
#pragma once

#include "engine/backends/cpu/kernels/vectors.hpp"

namespace fuselab::engine::cpu {

template <class Simd>
class AttentionTiles {
public:
    static std::size_t scratch_bytes(std::int64_t head_width) {
        return (padded(head_width) * (tile_keys + 2 * most_queries) + tile_keys * most_queries) *
               sizeof(float);
    }

protected:
    using V = Vectors<Simd>;
    using Floats = typename Simd::Floats;
    static constexpr int lanes = Simd::lanes;
    static constexpr int tile_keys = 32;
    static constexpr int most_queries = panel_vectors * lanes;
    static constexpr int run_vectors = 4; // independent sums, to cover the latency of a multiply-add
    static constexpr float hidden = -std::numeric_limits<float>::infinity();

    struct Scratch {
        std::int64_t width; // of a head, with zeros after it
        float* queries;
        float* outputs;
        float* tile; // of keys, then of values
        float* scores;
    };

    static std::int64_t padded(std::int64_t head_width) {
        return (head_width + run_vectors * lanes - 1) / (run_vectors * lanes) * (run_vectors * lanes);
    }

    static Scratch cleared_scratch(const AttentionTask& task, std::int64_t queries) {
        const std::int64_t width = padded(task.head_width);
        auto* first = reinterpret_cast<float*>(task.scratch);
        std::fill_n(first, width * (2 * queries + tile_keys), 0.0F);
        return {width, first, first + width * queries, first + width * 2 * queries,
                first + width * (2 * queries + tile_keys)};
    }

    /// Fills the tile from row `first` of the cache, with zeros from row `end` on.
    static void read_tile(const AttentionTask& task, const CacheHead& cache, std::int64_t first,
                          std::int64_t end, const Scratch& scratch) {
        const std::int64_t count = std::min<std::int64_t>(tile_keys, end - first);
        const std::size_t head_bytes = bytes_of(cache.type, task.head_width);
        for (std::int64_t k = 0; k < count; ++k) {
            const std::byte* row = cache.first + (first + k) * cache.stride;
            for (std::size_t line = 0; line < head_bytes; line += 64) {
                __builtin_prefetch(row + tile_keys * cache.stride + line, 0, 2);
            }
            read_head(cache.type, row,
                      {scratch.tile + k * scratch.width, static_cast<std::size_t>(task.head_width)});
        }
        std::fill(scratch.tile + count * scratch.width, scratch.tile + tile_keys * scratch.width, 0.0F);
    }

private:
    static void read_head(DataType type, const std::byte* head, std::span<float> values) {
        if (type == DataType::f16) {
            V::widen(reinterpret_cast<const Half*>(head), values);
            return;
        }
        for (std::size_t b = 0; b < values.size() / 32; ++b) {
            const BlockQ8 block = block_of(type, head, b);
            const float scale = to_float(block.scale);
            for (int i = 0; i < 32; i += lanes) {
                V::store(V::load(&block.codes[i]) * scale, &values[b * 32 + i]);
            }
        }
    }

    static BlockQ8 block_of(DataType type, const std::byte* head, std::size_t index) {
        switch (type) {
        case DataType::q8_0:
            return reinterpret_cast<const BlockQ8*>(head)[index];
        case DataType::q4_0:
            return as_bytes(reinterpret_cast<const BlockQ4*>(head)[index]);
        default:
            throw Error(ErrorKind::internal, "there is no CPU kernel for this type of cache");
        }
    }

    static BlockQ8 as_bytes(const BlockQ4& block) {
        BlockQ8 wide{.scale = block.scale};
        for (int i = 0; i < 16; ++i) {
            wide.codes[i] = static_cast<std::int8_t>((block.codes[i] & 15) - 8);
            wide.codes[i + 16] = static_cast<std::int8_t>((block.codes[i] >> 4) - 8);
        }
        return wide;
    }
};

} // namespace fuselab::engine::cpu
