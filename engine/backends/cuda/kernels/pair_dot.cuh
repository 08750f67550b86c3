// Two adjacent groups of a tile's 16 rows times q8_1 activations: on the integer tensor cores, and then
// scaled.
#pragma once

#include "engine/backends/cuda/kernels/tiles.cuh"

namespace fuselab::engine::cuda {

/// A lane's share of 16 x 8 sums: rows r and r + 8, by columns 2q and 2q + 1.
struct IntegerSums {
    int at[2][2];
};

/// `sums` plus 16 x 32 bytes of type `Byte` times 32 x 8 signed ones.
template <class Byte>
__device__ IntegerSums multiply_bytes(uint4 a, uint2 b, IntegerSums sums) {
    if constexpr (std::is_signed_v<Byte>) {
        asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    } else {
        asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%0, %1, %2, %3};"
            : "+r"(sums.at[0][0]), "+r"(sums.at[0][1]), "+r"(sums.at[1][0]), "+r"(sums.at[1][1])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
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

/// The integer products of two adjacent groups. Group i's are in column i of `dots[part][i]`.
template <class Tile>
struct PairProducts {
    using Code = typename Tile::Code;
    static constexpr int parts = Code::scaling == Scaling::per_half ? 2 : 1;

    IntegerSums dots[parts][2];
    IntegerSums totals; // of the activation's codes, for weights that have minima

    /// What takes the zero out of the levels: a product with constant rows, at no cost to the other units.
    __device__ static PairProducts of_zeros(int pair, uint2 halves) {
        const auto minus_zero = [&](int side) {
            return (-(Code::zero << Tile::Codes::shift_of({side, 2 * pair, 0})) & 0xff) * each_byte;
        };
        PairProducts products{};
        if constexpr (Code::zero != 0) {
            products.template add_rows<std::int8_t>(0, halves,
                                                    [&](int side, int /*half*/) { return minus_zero(side); });
        }
#pragma unroll
        for (auto& part : products.dots) {
            part[1] = part[0];
        }
        if constexpr (Code::scaling == Scaling::with_minimum) {
            products.totals =
                multiply_bytes<std::int8_t>({each_byte, each_byte, each_byte, each_byte}, halves, {});
        }
        return products;
    }

    __device__ void add(const typename Tile::Codes& codes, int pair, uint2 halves) {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            add_rows<std::uint8_t>(
                i, halves, [&](int side, int half) { return codes.levels({side, 2 * pair + i, half}); });
        }
    }

    /// For products that began at nothing.
    __device__ void add_zeros(const PairProducts& zeros, int times) {
#pragma unroll
        for (int part = 0; part < parts; ++part) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                dots[part][i].at[0][i] += times * zeros.dots[part][i].at[0][i];
                dots[part][i].at[1][i] += times * zeros.dots[part][i].at[1][i];
            }
        }
        totals = zeros.totals;
    }

private:
    template <class Byte, class Quads>
    __device__ void add_rows(int i, uint2 halves, Quads quad) {
        if constexpr (parts == 2) {
            dots[0][i] = multiply_bytes<Byte>({quad(0, 0), quad(1, 0)}, halves.x, dots[0][i]);
            dots[1][i] = multiply_bytes<Byte>({quad(0, 1), quad(1, 1)}, halves.y, dots[1][i]);
        } else {
            dots[0][i] =
                multiply_bytes<Byte>({quad(0, 0), quad(1, 0), quad(0, 1), quad(1, 1)}, halves, dots[0][i]);
        }
    }
};

/// Of rows r and r + 8 of one column, over the same pair of groups in some tiles.
template <class Tile>
class PairSum {
public:
    using Code = typename Tile::Code;

    /// What the second pair's levels come times, beyond the first pair's.
    static constexpr int second_pair_factor = 1 << Tile::Codes::shift_of({0, 2, 0});

    /// `scales` are those of the activation's two groups.
    __device__ void add(const PairProducts<Tile>& products, const typename Tile::Factors& factors, int pair,
                        float2 scales) {
#pragma unroll
        for (int side = 0; side < 2; ++side) {
            const auto dot = [&](int i) {
                int total = 0;
#pragma unroll
                for (int part = 0; part < PairProducts<Tile>::parts; ++part) {
                    if constexpr (Code::has_multiples) {
                        total +=
                            products.dots[part][i].at[side][i] * factors.multiple({side, 2 * pair + i, part});
                    } else {
                        total = products.dots[part][i].at[side][i];
                    }
                }
                return static_cast<float>(total);
            };
            const auto unit = [&](int i) {
                return static_cast<float>(factors.unit({side, 2 * pair + i, 0}));
            };
            const float first = dot(0) * scales.x;
            float& sum = sums_[side];
            if constexpr (Code::unit_groups == 1) {
                sum = fmaf(dot(1) * scales.y, unit(1), fmaf(first, unit(0), sum));
            } else {
                sum = fmaf(fmaf(dot(1), scales.y, first), unit(0), sum);
            }
        }
        if constexpr (Code::scaling == Scaling::with_minimum) {
            static_assert(second_pair_factor == 1);
            const float2 totals = {static_cast<float>(products.totals.at[0][0]) * scales.x,
                                   static_cast<float>(products.totals.at[0][1]) * scales.y};
            const float unbias = -Minima::bias * (totals.x + totals.y);
#pragma unroll
            for (int side = 0; side < 2; ++side) {
                const auto multiple = [&](int i) {
                    return factors.biased_minimum_multiple({side, 2 * pair + i, 0});
                };
                const float unit =
                    static_cast<float>(factors.minimum_unit({side, 0, 0})) * first_pair_factor(side);
                sums_[side] = fmaf(fmaf(multiple(1), totals.y, fmaf(multiple(0), totals.x, unbias)), -unit,
                                   sums_[side]);
            }
        }
    }

    __device__ float2 rows(int pair) const {
        const float unshift = pair == 0 ? 1.0F : 1.0F / second_pair_factor;
        return {sums_[0] * (unshift * (1.0F / first_pair_factor(0))),
                sums_[1] * (unshift * (1.0F / first_pair_factor(1)))};
    }

private:
    __device__ static constexpr int first_pair_factor(int side) {
        return 1 << Tile::Codes::shift_of({side, 0, 0});
    }

    float sums_[2] = {}; // still shifted as the levels are
};

} // namespace fuselab::engine::cuda
