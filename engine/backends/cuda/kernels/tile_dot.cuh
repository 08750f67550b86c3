// The products of tiles of weights with a few columns of q8_1 activations, on the integer tensor cores.
//
// One instruction multiplies a group of all 16 rows by eight columns. Those are here four tokens by two
// adjacent groups, and the half of the results that met the wrong group is dropped. So four tokens cost what
// one does, each in lanes of its own, and a token's bits never depend on how many others there are.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"
#include "engine/backends/cuda/kernels/tensor_cores.cuh"

namespace fuselab::engine::cuda {

inline constexpr int pass_columns = 4;

/// A lane's share of 16 x 8 sums: rows r and r + 8, by columns 2q and 2q + 1.
struct IntegerSums {
    int at[2][2];
};

/// `sums` plus 16 x 32 bytes of type `Byte` times 32 x 8 signed ones.
template <class Byte>
__device__ IntegerSums multiply_bytes(uint4 a, const std::uint32_t (&b)[2], IntegerSums sums) {
    if constexpr (std::is_signed_v<Byte>) {
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b[0]), "r"(b[1]));
    } else {
        asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b[0]), "r"(b[1]));
    }
    return sums;
}

/// The same, 16 deep.
template <class Byte>
__device__ IntegerSums multiply_bytes(uint2 a, std::uint32_t b, IntegerSums sums) {
    if constexpr (std::is_signed_v<Byte>) {
        asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
            "%3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(b));
    } else {
        asm("mma.sync.aligned.m16n8k16.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
            "%3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(b));
    }
    return sums;
}

/// Columns of activations in shared memory: each has its codes, and then its scales. Those of the padding up
/// to whole tiles must be zero.
struct StagedColumns {
    std::byte* memory;
    int tiles;
    int columns;

    /// With this, and the order of the halves below, what is read together lies in different banks.
    __host__ __device__ static constexpr int column_bytes(int tiles) {
        return round_up(tiles * (tile_values + tile_groups * static_cast<int>(sizeof(float))), 128) + 32;
    }

    __host__ __device__ static constexpr int bytes(int tiles, int columns) {
        return columns * column_bytes(tiles);
    }

    __device__ uint4* halves(int column) const {
        return reinterpret_cast<uint4*>(memory + column * column_bytes(tiles));
    }

    /// Two groups' lower halves come first, and then their upper ones.
    __device__ uint4& half(int column, int index) const {
        return halves(column)[(index & ~3) | (index & 1) << 1 | (index & 2) >> 1];
    }

    __device__ float* scales(int column) const {
        return reinterpret_cast<float*>(halves(column) + tiles * 2 * tile_groups);
    }

    __device__ void store(int column, int half_index, const QuantizedHalf& quantized) const {
        half(column, half_index) = quantized.quads;
        if (half_index % 2 == 0) {
            scales(column)[half_index / 2] = quantized.scale;
        }
    }
};

/// Where a lane finds its share of `Passes` times four columns. Past the last column it repeats that.
template <int Passes>
struct ColumnCursor {
    const uint4* halves[Passes];
    const float4* scales[Passes];

    __device__ explicit ColumnCursor(const StagedColumns& staged) {
        const int lane = lane_index();
#pragma unroll
        for (int pass = 0; pass < Passes; ++pass) {
            const auto column = [&](int i) { return min(pass * pass_columns + i, staged.columns - 1); };
            halves[pass] = kept_shared(staged.halves(column(lane % 8 / 2)) + lane / 8 * 2 + lane % 2);
            scales[pass] = kept_shared(reinterpret_cast<const float4*>(staged.scales(column(lane % 4))));
        }
    }
};

/// The sums of one strip. Every member is called by a whole warp.
template <class Tile, int Passes = 1>
class TileSums {
public:
    __device__ explicit TileSums(const ColumnCursor<Passes>& columns) : columns_(columns) {}

    /// `index` is the tile's place along the columns.
    __device__ void add(const Tile& tile, int index) {
        const Share share = tile.share();
        uint4 halves[Passes];
#pragma unroll
        for (int pass = 0; pass < Passes; ++pass) {
            halves[pass] = load_matrices(columns_.halves[pass] + index * 2 * tile_groups);
        }
#pragma unroll
        for (int pass = 0; pass < Passes; ++pass) {
            const float4 scales = columns_.scales[pass][index];
            add_pair(share, pass, 0, {{halves[pass].x, halves[pass].y}, {scales.x, scales.y}});
            add_pair(share, pass, 1, {{halves[pass].z, halves[pass].w}, {scales.z, scales.w}});
        }
    }

    /// Lane 4r + q gets rows r and r + 8 of column `4 * pass + q`.
    __device__ float2 rows(int pass = 0) const { return {row(pass, 0), row(pass, 1)}; }

private:
    using Code = typename Tile::Code;
    using Share = typename Tile::Share;

    /// Two groups of the activations.
    struct Pair {
        std::uint32_t halves[2];
        float scales[2];
    };

    __device__ float row(int pass, int side) const {
        const auto unshift = [&](int pair) {
            return 1.0F / (1 << Tile::Codes::shift_of({side, 2 * pair, 0}));
        };
        return fmaf(sums_[pass][0][side], unshift(0),
                    fmaf(sums_[pass][1][side], unshift(1), -minima_[pass][side]));
    }

    /// For each side and group, the integer dot product times the group's multiples.
    __device__ static void multiply(const Share& share, int pair, const Pair& x, int (&dots)[2][2]) {
        // A product with constant rows takes the zero out of the levels, at no cost to the other units.
        const auto minus_zero = [&](int side) {
            return (-(Code::zero << Tile::Codes::shift_of({side, 2 * pair, 0})) & 0xff) * each_byte;
        };
        const auto levels = [&](int side, int i, int half) {
            return share.codes.levels({side, 2 * pair + i, half});
        };
        constexpr int parts = Code::scaling == Scaling::per_half ? 2 : 1;
#pragma unroll
        for (int part = 0; part < parts; ++part) {
            IntegerSums start{};
            if constexpr (parts == 2) {
                start = multiply_bytes<std::int8_t>({minus_zero(0), minus_zero(1)}, x.halves[part], start);
            } else if constexpr (Code::zero != 0) {
                start = multiply_bytes<std::int8_t>(
                    {minus_zero(0), minus_zero(1), minus_zero(0), minus_zero(1)}, x.halves, start);
            }
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const IntegerSums sums =
                    parts == 2 ? multiply_bytes<std::uint8_t>({levels(0, i, part), levels(1, i, part)},
                                                              x.halves[part], start)
                               : multiply_bytes<std::uint8_t>(
                                     {levels(0, i, 0), levels(1, i, 0), levels(0, i, 1), levels(1, i, 1)},
                                     x.halves, start);
#pragma unroll
                for (int side = 0; side < 2; ++side) {
                    if constexpr (Code::has_multiples) {
                        dots[side][i] +=
                            sums.at[side][i] * share.factors.multiple({side, 2 * pair + i, part});
                    } else {
                        dots[side][i] = sums.at[side][i];
                    }
                }
            }
        }
    }

    __device__ void add_pair(const Share& share, int pass, int pair, const Pair& x) {
        int dots[2][2] = {};
        multiply(share, pair, x, dots);
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const auto unit = [&](int i) {
                return static_cast<float>(share.factors.unit({side, 2 * pair + i, 0}));
            };
            const float first = static_cast<float>(dots[side][0]) * x.scales[0];
            float& sum = sums_[pass][pair][side];
            if constexpr (Code::unit_groups == 1) {
                sum =
                    fmaf(static_cast<float>(dots[side][1]) * x.scales[1], unit(1), fmaf(first, unit(0), sum));
            } else {
                sum = fmaf(fmaf(static_cast<float>(dots[side][1]), x.scales[1], first), unit(0), sum);
            }
        }
        if constexpr (Code::scaling == Scaling::with_minimum) {
            const IntegerSums codes =
                multiply_bytes<std::int8_t>({each_byte, each_byte, each_byte, each_byte}, x.halves, {});
            const auto total = [&](int i) { return static_cast<float>(codes.at[0][i]) * x.scales[i]; };
            const float unbias = -Minima::bias * (total(0) + total(1));
#pragma unroll
            for (int side = 0; side < 2; ++side) {
                const auto multiple = [&](int i) {
                    return share.factors.biased_minimum_multiple({side, 2 * pair + i, 0});
                };
                minima_[pass][side] =
                    fmaf(fmaf(multiple(1), total(1), fmaf(multiple(0), total(0), unbias)),
                         static_cast<float>(share.factors.minimum_unit({side, 0, 0})), minima_[pass][side]);
            }
        }
    }

    ColumnCursor<Passes> columns_;
    float sums_[Passes][2][2] = {}; // by pair of groups and side, each still shifted as its levels are
    float minima_[Passes][2] = {};
};

} // namespace fuselab::engine::cuda
