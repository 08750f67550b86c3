// The CPU's inner loops, as a table for each instruction set. They are written once, over a small vector type
// (see table.hpp), and know nothing of graphs or threads.
#pragma once

#include "engine/formats/data_type.hpp"
#include "engine/formats/half.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace fuselab::engine::cpu {

/// The CPU's q8_1: value i is `scale * codes[i]`.
struct ActivationBlock {
    static constexpr int values = 32;

    std::array<std::int8_t, values> codes;
    float scale;
    std::array<std::int16_t, 2> sums; // of each half of the codes
};

static_assert(sizeof(ActivationBlock) == layout_of(DataType::q8_1).block_bytes);

inline constexpr int most_tile_columns = 8;

inline constexpr int most_memory_streams = 4;

/// `sums[c * sums_stride + r]` becomes the dot product of weight row r and `columns[c]`. Each sum is formed
/// in one order, whatever else is in the tile. Sums may be written for whole panels and
/// `Kernels::tile_columns`.
struct Tile {
    const std::byte* weights = nullptr; // the start of a panel
    std::int64_t rows = 0;
    std::int64_t width = 0;
    std::span<const std::byte* const> columns; // q8_1 for quantized weights, else f32
    float* sums = nullptr;
    std::int64_t sums_stride = 0;
    int memory_streams = 1; // of `Kernels`
};

/// One weight type. Matrices are kept in panels of `Kernels::panel_rows` rows.
struct WeightKernels {
    std::size_t (*panel_bytes)(std::int64_t width);
    /// From up to a panel of rows in GGUF's layout.
    void (*pack)(const std::byte* rows, std::size_t stride, std::int64_t count, std::int64_t width,
                 std::byte* panel);
    void (*read_row)(const std::byte* panel, std::int64_t row, std::span<float> values);
    void (*multiply)(const Tile& tile);
};

/// One head's part of each row of a cache.
struct CacheHead {
    DataType type = DataType::f16;
    const std::byte* first = nullptr;
    std::size_t stride = 0;
};

/// Some of the queries that share one head of the cache. Query q is head `q % group` of token `q / group`.
struct AttentionTask {
    const float* queries = nullptr; // query 0
    float* outputs = nullptr;
    std::int64_t token_stride = 0;
    std::int64_t head_width = 0;
    std::int64_t group = 1;
    std::int64_t first = 0;
    std::int64_t count = 0;    // at most `Kernels::panel_rows`
    std::int64_t position = 0; // of token 0
    float scale = 1;
    CacheHead keys;
    CacheHead values;
    std::byte* scratch = nullptr; // `Kernels::attention_scratch_bytes`, aligned for vectors

    [[nodiscard]] std::int64_t offset_of(std::int64_t i) const {
        return (first + i) / group * token_stride + (first + i) % group * head_width;
    }

    [[nodiscard]] std::int64_t keys_seen_by(std::int64_t i) const {
        return position + (first + i) / group + 1;
    }
};

/// The delta rule treats each value of a head apart from the others, so it is shared out by strips of values.
inline constexpr int delta_strip = 32;

/// One strip of one head, through every token. Its state is `delta_strip` floats for each value of a key.
struct DeltaTask {
    struct Gate {
        float kept; // exp(decay)
        float strength;
    };

    const float* queries = nullptr; // of token 0, normalised and scaled
    const float* keys = nullptr;
    const float* values = nullptr;
    std::int64_t input_stride = 0; // from token to token, for those three
    const Gate* gates = nullptr;   // one for each token
    std::int64_t tokens = 0;
    std::int64_t head_width = 0;
    const float* start = nullptr;
    std::span<float* const> snapshots; // for the last tokens
    float* scratch = nullptr;          // a state, for the tokens before those; it may be `start`
    float* outputs = nullptr;
    std::int64_t output_stride = 0;
};

struct Kernels {
    std::int64_t panel_rows;
    std::int64_t tile_columns;
    /// A tile of few columns waits for memory, and reads so many panels side by side.
    int memory_streams = most_memory_streams;
    WeightKernels (*weights)(DataType type);

    void (*quantize)(std::span<const float> values, ActivationBlock* blocks);
    void (*to_halves)(std::span<const float> values, Half* halves);
    float (*sum_of_squares)(std::span<const float> values);
    /// In place. It stands in for functions.hpp's, whose expf is too slow here, in every operation alike.
    void (*silu)(std::span<float> values);
    void (*sigmoid)(std::span<float> values); // likewise
    /// In place, and orthonormal, on each run of `span` values.
    void (*hadamard)(std::span<float> values, std::int64_t span);
    void (*delta_rule)(const DeltaTask& task);

    std::size_t (*attention_scratch_bytes)(std::int64_t head_width);
    void (*attend_few)(const AttentionTask& task);  // costs in proportion to the count
    void (*attend_many)(const AttentionTask& task); // faster for a full count
};

const Kernels& portable_kernels();

/// Null where the processor lacks the instructions.
const Kernels* avx2_kernels();
const Kernels* avx512_kernels();

} // namespace fuselab::engine::cpu
