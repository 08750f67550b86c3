// The kernels that read weights, and the one that quantizes activations for them.
#pragma once

#include "engine/backends/sycl/device/grid.hpp"
#include "engine/formats/blocks.hpp"
#include "engine/graph/functions.hpp"

#include <stdexcept>

namespace fuselab::engine::oneapi {

inline constexpr int run_values = 32;
inline constexpr int run_words = run_values / 4;

/// Four signed 8-bit codes, the first in the low byte.
using Word = std::uint32_t;

inline constexpr Word each_byte = 0x01010101;

/// GGUF's blocks are aligned to two bytes only.
inline Word word_at(const void* bytes, int index) {
    const auto* halves = static_cast<const std::uint16_t*>(bytes) + 2 * index;
    return halves[0] | Word{halves[1]} << 16U;
}

/// From each byte, with no borrow from the next.
inline Word minus(Word codes, Word offset) {
    constexpr Word signs = 0x80 * each_byte;
    return ((codes | signs) - offset * each_byte) ^ signs;
}

inline int code_in(Word word, int byte) {
    return static_cast<std::int8_t>(word >> (8 * byte));
}

/// Written out in the form that GPU compilers make one instruction of.
inline int dot(Word a, Word b) {
    return code_in(a, 0) * code_in(b, 0) + code_in(a, 1) * code_in(b, 1) + code_in(a, 2) * code_in(b, 2) +
           code_in(a, 3) * code_in(b, 3);
}

inline float widened(Half half) {
    return sycl::bit_cast<sycl::half>(half);
}

/// 32 adjacent weights: run `index` of a matrix, counting through its rows. Those of word w are `scale(w)`
/// times `codes(w)`.
template <class Weights>
struct Run;

template <>
struct Run<names::q4_0> {
    const BlockQ4& block;

    Run(const std::byte* blocks, std::int64_t index)
        : block(reinterpret_cast<const BlockQ4*>(blocks)[index]) {}

    [[nodiscard]] float scale(int /*word*/) const { return widened(block.scale); }
    [[nodiscard]] Word codes(int word) const {
        return minus(word_at(&block.codes, word % 4) >> (word / 4 * 4) & 15 * each_byte, 8);
    }
};

template <>
struct Run<names::q8_0> {
    const BlockQ8& block;

    Run(const std::byte* blocks, std::int64_t index)
        : block(reinterpret_cast<const BlockQ8*>(blocks)[index]) {}

    [[nodiscard]] float scale(int /*word*/) const { return widened(block.scale); }
    [[nodiscard]] Word codes(int word) const { return word_at(&block.codes, word); }
};

template <>
struct Run<names::q6_k> {
    const BlockQ6K& block;
    int part; // of the block's eight

    Run(const std::byte* blocks, std::int64_t index)
        : block(reinterpret_cast<const BlockQ6K*>(blocks)[index / 8]), part(static_cast<int>(index % 8)) {}

    [[nodiscard]] float scale(int word) const {
        return widened(block.scale) * block.group_scales[2 * part + word / 4];
    }

    /// Four at a time, where BlockQ6K has them.
    [[nodiscard]] Word codes(int word) const {
        const Word low = word_at(&block.nibbles, part / 4 * 16 + part % 2 * 8 + word) >> (part / 2 % 2 * 4);
        const Word high = word_at(&block.high_pairs, part / 4 * 8 + word) >> (part % 4 * 2);
        return minus((low & 15 * each_byte) | (high & 3 * each_byte) << 4U, 32);
    }
};

/// Calls `use.template operator()<Weights>()` with the tag of a type.
template <class Use>
void with_tag_of(DataType type, Use use) {
    if (type == DataType::q4_0) {
        use.template operator()<names::q4_0>();
    } else if (type == DataType::q8_0) {
        use.template operator()<names::q8_0>();
    } else if (type == DataType::q6_k) {
        use.template operator()<names::q6_k>();
    } else {
        throw std::invalid_argument("there is no SYCL kernel for this type of weight");
    }
}

template <class Weights>
void get_rows(sycl::queue& queue, const GetRows& k) {
    const std::int64_t width = k.table.width;
    for_each_value<names::get_rows<Weights>>(queue, k.count, width, [=](std::int64_t row, std::int64_t i) {
        const Run<Weights> run(k.table.blocks, (k.tokens[row] * width + i) / run_values);
        const int word = i % run_values / 4;
        k.output[row * width + i] = run.scale(word) * code_in(run.codes(word), i % 4);
    });
}

inline void submit(sycl::queue& queue, const GetRows& k) {
    with_tag_of(k.table.type, [&]<class Weights>() { get_rows<Weights>(queue, k); });
}

/// A sub-group for each block, and two values for each lane.
inline void submit(sycl::queue& queue, const Quantize& k) {
    for_each_group<names::quantize_q8_1>(queue, 1, pieces(k.blocks, sub_groups), [=](Place place) {
        const std::int64_t block = place.column() * sub_groups + place.sub_group();
        if (block >= k.blocks) {
            return;
        }
        const float low = k.input[block * run_values + place.lane()];
        const float high = k.input[block * run_values + lanes + place.lane()];
        const float largest = sycl::reduce_over_group(
            place.item.get_sub_group(), sycl::fmax(sycl::fabs(low), sycl::fabs(high)), sycl::maximum<>());
        const float inverse = largest > 0 ? 127 / largest : 0;
        Activation& output = k.output[block];
        output.codes[place.lane()] = static_cast<std::int8_t>(sycl::rint(low * inverse));
        output.codes[lanes + place.lane()] = static_cast<std::int8_t>(sycl::rint(high * inverse));
        if (place.lane() == 0) {
            output.scale = largest / 127;
        }
    });
}

/// The row of a stack, counting through its matrices, from which a row of the output gets this value.
inline std::int64_t weight_row(const Choice& choice, std::int64_t output_row, std::int64_t rows,
                               std::int64_t row) {
    return choice.experts != nullptr ? choice.experts[output_row] * rows + row : row;
}

/// One row of weights times `Tile` tokens from `first_token` on. The lanes take its words in turn, so that
/// they read adjacent memory, and unpack each once for all the tokens. Past the last token they repeat it.
/// With experts a tile is one token.
template <class Weights, int Tile>
std::array<float, Tile> row_products(Place place, const Multiply& k, const std::byte* blocks,
                                     std::int64_t row, std::int64_t first_token) {
    const std::int64_t runs = k.weights.width / run_values;
    const int word = place.lane() % run_words;
    const std::int64_t first_run = weight_row(k.choice, first_token, k.weights.rows, row) * runs;
    const std::int64_t first_input = first_token / k.choice.outputs_per_input;
    std::array<float, Tile> sums{};
    for (std::int64_t index = place.lane() / run_words; index < runs; index += lanes / run_words) {
        const Run<Weights> run(blocks, first_run + index);
        const Word codes = run.codes(word);
        const float scale = run.scale(word);
        for (int t = 0; t < Tile; ++t) {
            const Activation& input = k.input[sycl::min(first_input + t, k.tokens - 1) * runs + index];
            sums[t] += scale * input.scale * dot(codes, reinterpret_cast<const Word*>(&input.codes)[word]);
        }
    }
    for (float& sum : sums) {
        sum = place.sum_of_lanes(sum);
    }
    return sums;
}

/// A sub-group for each row of weights and tile of tokens.
template <class Name, class Weights, int Tile, bool Gated>
void multiply(sycl::queue& queue, const Multiply& k) {
    for_each_group<Name>(queue, pieces(k.tokens, Tile), pieces(k.weights.rows, sub_groups), [=](Place place) {
        const std::int64_t row = place.column() * sub_groups + place.sub_group();
        const std::int64_t first_token = place.row() * Tile;
        if (row >= k.weights.rows) {
            return;
        }
        std::array<float, Tile> results =
            row_products<Weights, Tile>(place, k, k.weights.blocks, row, first_token);
        if constexpr (Gated) {
            const std::array<float, Tile> up = row_products<Weights, Tile>(place, k, k.up, row, first_token);
            for (int t = 0; t < Tile; ++t) {
                results[t] = silu(results[t]) * up[t];
            }
        }
        for (int t = 0; t < Tile; ++t) {
            if (place.lane() == t && first_token + t < k.tokens) {
                k.output[(first_token + t) * k.weights.rows + row] = results[t];
            }
        }
    });
}

template <class Weights, class Epilogue>
void multiply(sycl::queue& queue, const Multiply& k) {
    constexpr bool gated = std::is_same_v<Epilogue, names::glu>;
    if (k.by_vectors()) {
        multiply<names::mul_mat_vec_q<Weights, Epilogue>, Weights, 1, gated>(queue, k);
    } else {
        multiply<names::mul_mat_q<Weights, Epilogue>, Weights, 4, gated>(queue, k);
    }
}

inline void submit(sycl::queue& queue, const Multiply& k) {
    with_tag_of(k.weights.type, [&]<class Weights>() {
        k.up != nullptr ? multiply<Weights, names::glu>(queue, k) : multiply<Weights, names::plain>(queue, k);
    });
}

/// A sub-group for each value of the output.
inline void submit(sycl::queue& queue, const MultiplyFloats& k) {
    for_each_group<names::mul_mat_vec_f>(queue, k.tokens, pieces(k.rows, sub_groups), [=](Place place) {
        const std::int64_t row = place.column() * sub_groups + place.sub_group();
        if (row >= k.rows) {
            return;
        }
        const float* weights = k.weights + weight_row(k.choice, place.row(), k.rows, row) * k.width;
        const float* input = k.input + place.row() / k.choice.outputs_per_input * k.width;
        float sum = 0;
        for (std::int64_t i = place.lane(); i < k.width; i += lanes) {
            sum += weights[i] * input[i];
        }
        sum = place.sum_of_lanes(sum);
        if (place.lane() == 0) {
            k.output[place.row() * k.rows + row] = sum;
        }
    });
}

} // namespace fuselab::engine::oneapi
