// Products of quantized weights and q8_1 activations. A lane is a row (see panels.hpp). A panel is one stream
// of memory: for each block along the rows, `panel_vectors` PanelBlocks. Dot products are exact
// integers within a group, and are scaled and summed in f32 from group to group.
#pragma once

#include "engine/backends/cpu/kernels/vectors.hpp"

namespace fuselab::engine::cpu {

template <class Simd, class Code>
class QuantizedProduct {
public:
    static std::size_t panel_bytes(std::int64_t width) { return width / step_values * sizeof(Step); }

    template <class Block>
    static void pack(const std::byte* rows, std::size_t stride, std::int64_t count, std::int64_t width,
                     std::byte* panel) {
        for (std::int64_t b = 0; b < width / Block::values; ++b) {
            std::array<Step, Block::values / step_values> steps{};
            for (std::int64_t r = 0; r < count; ++r) {
                Block block;
                std::memcpy(&block, rows + r * stride + b * sizeof(block), sizeof(block));
                for (int g = 0; g < Block::groups; ++g) {
                    steps[g / groups][r / lanes].set(r % lanes, g % groups, block.group(g));
                }
            }
            std::memcpy(panel + b * sizeof(steps), &steps, sizeof(steps));
        }
    }

    static void read_row(const std::byte* panel, std::int64_t row, std::span<float> values) {
        const int lane = row % lanes;
        for (std::size_t first = 0; first < values.size(); first += group_values) {
            const Blocks& blocks = reinterpret_cast<const Step*>(panel)[first / step_values][row / lanes];
            const int g = first / group_values % groups;
            const float min = mins(blocks, g)[lane];
            FUSELAB_UNROLL
            for (int q = 0; q < 8; ++q) {
                const float scale = scales(blocks, g, q / quads_per_scale)[lane];
                using Byte = std::conditional_t<is_signed, std::int8_t, std::uint8_t>;
                const auto levels =
                    std::bit_cast<std::array<Byte, 4>>(std::int32_t{quad(blocks, g, q)[lane]});
                for (int i = 0; i < 4; ++i) {
                    values[first + 4L * q + i] = scale * static_cast<float>(levels[i] - zero) - min;
                }
            }
        }
    }

    template <int Columns = Simd::tile_columns>
    static void multiply(const Tile& tile) {
        if constexpr (Columns > 1) {
            if (std::ssize(tile.columns) <= Columns / 2) {
                multiply<Columns / 2>(tile);
                return;
            }
        }
        Inputs<Columns> columns{};
        for (int c = 0; c < Columns; ++c) {
            const std::int64_t column = std::min<std::int64_t>(c, std::ssize(tile.columns) - 1);
            columns[c] = reinterpret_cast<const ActivationBlock*>(tile.columns[column]);
        }
        const std::int64_t panels = (tile.rows + panel_rows - 1) / panel_rows;
        const std::int64_t streams = std::min(most_streams<Columns>, tile.memory_streams);
        const std::int64_t spacing = (panels + streams - 1) / streams;
        for (std::int64_t first = 0; first < spacing; ++first) {
            multiply_panels<Columns>(tile, columns,
                                     {first, spacing, (panels - first + spacing - 1) / spacing});
        }
    }

private:
    using V = Vectors<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    using Blocks = PanelBlocks<Code, Simd::lanes>;
    using Step = std::array<Blocks, panel_vectors>;
    template <int Columns>
    using Inputs = std::array<const ActivationBlock*, Columns>;
    template <class Vector, int Columns>
    using Grid = std::array<std::array<Vector, panel_vectors>, Columns>;

    static constexpr int lanes = Simd::lanes;
    static constexpr int panel_rows = panel_vectors * lanes;
    template <int Columns>
    static constexpr int most_streams = Columns < Simd::tile_columns ? most_memory_streams : 1;
    static constexpr int groups = Code::unit_groups; // in a step
    static constexpr int step_values = groups * group_values;
    static constexpr int quads_per_scale = 8 / Blocks::scales_per_group;
    static constexpr bool has_mins = Code::scaling == Scaling::with_minimum;
    /// Sixteen products of a nibble and a byte fit a short, so a group is widened only once.
    static constexpr bool sums_in_shorts = !Simd::sums_quads && Code::highest_level() < 16;
    /// Two products of larger levels would not fit a short unless the zero is taken out first.
    static constexpr bool is_signed = !Simd::sums_quads && Code::highest_level() > 127;
    static constexpr int zero = is_signed ? 0 : Code::zero;
    static constexpr auto level_table = [] {
        std::array<std::uint8_t, 16> table{};
        for (int code = 0; code < 16; ++code) {
            table[code] = Code::level(code) - (Code::zero - zero);
        }
        return table;
    }();

    /// Over all streams of a narrow tile, 4 KB cover the latency of memory at one core's bandwidth.
    template <int Columns>
    static std::size_t prefetch_bytes(const Tile& tile) {
        return most_streams<Columns> == 1 ? 1024 : 4096 / tile.memory_streams;
    }

    /// The bits that a plane has of quad q, moved to bit `place` of each byte.
    template <int Bits>
    [[gnu::always_inline]] static Ints field(const Plane<Bits, lanes>& plane, int q, int place) {
        const Ints all = V::load_words(plane.words[plane.word_of(q)].data());
        const int shift = plane.shift_of(q) - place;
        const auto mask = static_cast<std::int32_t>((((1U << Bits) - 1) << place) * each_byte);
        return (shift >= 0 ? all >> shift : all << -shift) & mask;
    }

    /// Four levels for each lane.
    [[gnu::always_inline]] static Ints quad(const Blocks& blocks, int g, int q) {
        const auto& codes = blocks.codes[g];
        Ints levels = field(codes.low, q, Code::levels == Levels::signs ? 1 : 0);
        if constexpr (Code::high_bits > 0) {
            levels |= field(codes.high, q, Code::low_bits);
        }
        if constexpr (Code::has_table) {
            return Simd::look_up(level_table, levels);
        } else {
            return levels ^ static_cast<std::int32_t>((Code::zero - zero) * each_byte);
        }
    }

    static Floats scales(const Blocks& blocks, int g, int part) {
        if constexpr (Code::scaling == Scaling::exponent) {
            const Ints exponents = Simd::load_bytes(blocks.units.data()) & 0xFF;
            // The float with that exponent is twice the unit, unless it is zero.
            return reinterpret_cast<Floats>(exponents == 0 ? 1 << 22 : exponents << 23) * 0.5F;
        } else if constexpr (Code::has_multiples) {
            return V::load(blocks.units.data()) *
                   V::load(blocks.multiples[g * Blocks::scales_per_group + part].data());
        } else {
            return V::load(blocks.units.data());
        }
    }

    static Floats mins(const Blocks& blocks, int g) {
        if constexpr (has_mins) {
            return V::load(blocks.minima.units.data()) * V::load(blocks.minima.multiples[g].data());
        } else {
            return Floats{};
        }
    }

    /// `factor` times the sum of the activation's codes that share a scale of the weights.
    static Ints code_sum(const ActivationBlock& input, int part, int factor) {
        const auto first = static_cast<std::int16_t>(part == 0 ? factor : 0);
        const auto second = static_cast<std::int16_t>(part == Blocks::scales_per_group - 1 ? factor : 0);
        const std::array factors = {first, second};
        return factor == 0 ? Ints{} : Simd::weigh_pairs(V::splat_word(&input.sums), V::splat_word(&factors));
    }

    static Ints widened(Ints pairs) { return Simd::weigh_pairs(pairs, 0x00010001 - Ints{}); }

    static Ints add_products(Ints dots, Ints weights, Ints inputs) {
        if constexpr (Simd::sums_quads) {
            return Simd::add_quad_products(dots, weights, inputs);
        } else if constexpr (sums_in_shorts) {
            return Simd::add_shorts(dots, Simd::pair_products(weights, inputs));
        } else if constexpr (is_signed) {
            return dots + widened(Simd::signed_pair_products(weights, inputs));
        } else {
            return dots + widened(Simd::pair_products(weights, inputs));
        }
    }

    /// Adds the part of group g that has one scale. `at` is the group's index along the row.
    template <int Columns>
    [[gnu::always_inline]] static void add_part(const Step& step, int g, int part,
                                                const Inputs<Columns>& columns, std::int64_t at,
                                                Grid<Floats, Columns>& sums) {
        Grid<Ints, Columns> dots;
        FUSELAB_UNROLL
        for (int c = 0; c < Columns; ++c) {
            const Ints start = sums_in_shorts ? Ints{} : code_sum(columns[c][at], part, -zero);
            dots[c] = {start, start};
        }
        FUSELAB_UNROLL
        for (int i = 0; i < quads_per_scale; ++i) {
            const int q = part * quads_per_scale + i;
            const std::array weights = {quad(step[0], g, q), quad(step[1], g, q)};
            FUSELAB_UNROLL
            for (int c = 0; c < Columns; ++c) {
                const Ints inputs = V::splat_word(&columns[c][at].codes[4L * q]);
                FUSELAB_UNROLL
                for (int v = 0; v < panel_vectors; ++v) {
                    dots[c][v] = Simd::settled(add_products(dots[c][v], weights[v], inputs));
                }
            }
        }
        const std::array weight_scales = {scales(step[0], g, part), scales(step[1], g, part)};
        const std::array weight_mins = {mins(step[0], g), mins(step[1], g)};
        FUSELAB_UNROLL
        for (int c = 0; c < Columns; ++c) {
            const ActivationBlock& input = columns[c][at];
            FUSELAB_UNROLL
            for (int v = 0; v < panel_vectors; ++v) {
                const Ints dot =
                    sums_in_shorts ? widened(dots[c][v]) + code_sum(input, part, -zero) : dots[c][v];
                Floats weighted = V::to_floats(dot) * weight_scales[v];
                if constexpr (has_mins) {
                    weighted =
                        Simd::multiply_add(V::to_floats(code_sum(input, part, -1)), weight_mins[v], weighted);
                }
                sums[c][v] = Simd::multiply_add(weighted, V::splat(input.scale), sums[c][v]);
            }
        }
    }

    static void prefetch(const Step& step, int g, std::size_t lead_bytes) {
        constexpr std::size_t group_bytes = sizeof(Step) / groups;
        const auto* ahead = reinterpret_cast<const std::byte*>(&step) + g * group_bytes + lead_bytes;
        FUSELAB_UNROLL
        for (std::size_t line = 0; line < group_bytes; line += 64) {
            __builtin_prefetch(ahead + line); // into L1: with L2, decoding is slower
        }
    }

    /// Evenly spaced panels of a tile, which are read side by side.
    struct Panels {
        std::int64_t first;
        std::int64_t spacing;
        std::int64_t count;
    };

    template <int Columns>
    [[gnu::noinline]] static void multiply_panels(const Tile& tile, Inputs<Columns> columns, Panels panels) {
        const std::int64_t steps = tile.width / step_values;
        const Step* first = reinterpret_cast<const Step*>(tile.weights) + panels.first * steps;
        const std::int64_t count = most_streams<Columns> == 1 ? 1 : panels.count;
        const std::size_t lead_bytes = prefetch_bytes<Columns>(tile);
        std::array<Grid<Floats, Columns>, most_streams<Columns>> sums{};
        for (std::uint64_t at = 0; at < static_cast<std::uint64_t>(steps) * groups; ++at) {
            const int g = at % groups;
            FUSELAB_PRAGMA(GCC unroll 1)
            for (std::int64_t p = 0; p < count; ++p) {
                const Step& step = first[p * panels.spacing * steps + at / groups];
                prefetch(step, g, lead_bytes);
                FUSELAB_UNROLL
                for (int part = 0; part < Blocks::scales_per_group; ++part) {
                    add_part<Columns>(step, g, part, columns, at, sums[most_streams<Columns> == 1 ? 0 : p]);
                }
            }
        }
        for (std::int64_t p = 0; p < count; ++p) {
            float* output = tile.sums + (panels.first + p * panels.spacing) * panel_rows;
            FUSELAB_UNROLL
            for (int c = 0; c < Columns; ++c) {
                V::store(sums[p][c][0], output + c * tile.sums_stride);
                V::store(sums[p][c][1], output + c * tile.sums_stride + lanes);
            }
        }
    }
};

} // namespace fuselab::engine::cpu
