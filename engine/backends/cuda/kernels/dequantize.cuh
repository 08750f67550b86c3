// Tiles back to numbers: two f16 at a time for the tensor cores, or one f32 at a time.
#pragma once

#include "engine/backends/cuda/kernels/tiles.cuh"

namespace fuselab::engine::cuda {

/// Bytes 0 and 2 of `codes` (or 1 and 3 if `odd`), each times 2^-Shift, less `zero`, exactly. The f16 with
/// bits 0x64nn is 1024 + nn.
template <int Shift>
__device__ half2 codes_to_halves(std::uint32_t codes, bool odd, int zero) {
    constexpr float unshift = 1.0F / (1 << Shift);
    const half2 biased = halves_of(__byte_perm(codes, 0x64646464U, odd ? 0x4341 : 0x4240));
    return __hfma2(biased, __float2half2_rn(unshift),
                   __float2half2_rn(-1024.0F * unshift - static_cast<float>(zero)));
}

/// The same for the levels of one of this lane's quads.
template <class Code>
__device__ half2 levels_to_halves(const LaneCodes<Code>& codes, QuadPlace quad, bool odd) {
    using Codes = LaneCodes<Code>;
    if constexpr (Codes::only_masks) {
        std::uint32_t biased = 0;
        asm("lop3.b32 %0, %1, %2, 0x64006400, 0xea;" // (a & b) | c, which the compiler would make two of
            : "=r"(biased)
            : "r"(codes.unmasked(quad) >> (odd ? 8 : 0)), "r"(Codes::mask(quad) & 0x00ff00ffU));
        const float unshift = 1.0F / (1 << Codes::shift_of(quad));
        return __hfma2(halves_of(biased), __float2half2_rn(unshift),
                       __float2half2_rn(-1024.0F * unshift - Code::zero));
    } else {
        return codes_to_halves<0>(codes.levels(quad), odd, Code::zero);
    }
}

/// Exact from -128 to 127, and quicker than the conversion instruction.
__device__ inline half2 small_to_halves(int value) {
    return __hsub2(halves_of(value * 0x00010001 + 0x64806480), __float2half2_rn(1152.0F));
}

/// This lane's fragment of the 16 rows of one half of a group.
template <class Share>
__device__ void dequantize_fragment(const Share& share, int group, int half, std::uint32_t (&fragment)[4]) {
    using Code = typename Share::Code;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
        const QuadPlace quad{side, group, half};
        half2 step = __half2half2(static_cast<__half>(share.factors.unit(quad)));
        if constexpr (Code::has_multiples) {
            step = __hmul2_rn(step, small_to_halves(share.factors.multiple(quad)));
        }
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
            const half2 levels = levels_to_halves(share.codes, quad, odd);
            if constexpr (Code::scaling == Scaling::with_minimum) {
                const half2 minimum = __hmul2_rn(__half2half2(share.factors.minimum_unit(quad)),
                                                 small_to_halves(share.factors.minimum_multiple(quad)));
                fragment[2 * odd + side] = bits_of(__hfma2(levels, step, __hneg2(minimum)));
            } else {
                fragment[2 * odd + side] = bits_of(__hmul2(levels, step));
            }
        }
    }
}

template <class Tile>
__device__ float dequantize_value(const Tile& tile, int row, int index) {
    using Code = typename Tile::Code;
    const int place = byte_in_half(index % 16);
    const auto share = tile.share(4 * (row % row_pairs) + place / 4);
    const QuadPlace quad{row / row_pairs, index / group_values, index / 16 % 2};
    const std::uint32_t levels = share.codes.levels(quad);
    const int level = static_cast<int>((levels >> (place % 4 * 8)) & 0xffU) >> Tile::Codes::shift_of(quad);
    auto step = static_cast<float>(share.factors.unit(quad));
    if constexpr (Code::has_multiples) {
        step *= static_cast<float>(share.factors.multiple(quad));
    }
    const float above = step * static_cast<float>(level - Code::zero);
    if constexpr (Code::scaling == Scaling::with_minimum) {
        return above - static_cast<float>(share.factors.minimum_unit(quad)) *
                           static_cast<float>(share.factors.minimum_multiple(quad));
    } else {
        return above;
    }
}

} // namespace fuselab::engine::cuda
