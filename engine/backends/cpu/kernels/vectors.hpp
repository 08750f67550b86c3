// Vector arithmetic that every instruction set shares, and the kernels that work along one row.
#pragma once

#include "engine/backends/cpu/kernels/prelude.hpp"

namespace fuselab::engine::cpu {

/// A panel, or a block of queries, is this many vectors wide.
inline constexpr int panel_vectors = 2;

template <class Simd>
struct Vectors {
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    static constexpr int lanes = Simd::lanes;

    /// Adding this to a float below 2^22 leaves the nearest integer in the low bits.
    static constexpr float rounder = 0x1.8p23F;

    static Floats splat(float value) { return value - Floats{}; }

    static Ints splat_word(const void* word) {
        std::int32_t value = 0;
        std::memcpy(&value, word, sizeof(value));
        return value - Ints{};
    }

    static Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
    static Floats larger(Floats a, Floats b) { return a > b ? a : b; }

    static Ints load_words(const void* first) {
        Ints values;
        std::memcpy(&values, first, sizeof(values));
        return values;
    }

    static Floats load(const float* first) { return reinterpret_cast<Floats>(load_words(first)); }
    static Floats load(const Half* first) { return Simd::load_halves(first); }
    static Floats load(const BFloat16* first) {
        return reinterpret_cast<Floats>(Simd::load_shorts(first) << 16);
    }
    static Floats load(const std::int8_t* first) { return to_floats(Simd::load_bytes(first)); }
    static void store(Floats values, float* first) { std::memcpy(first, &values, sizeof(values)); }

    /// Fewer than a vector of values, then zeros.
    template <class Element>
    static Floats load_some(const Element* first, std::int64_t count) {
        std::array<Element, lanes> padded{};
        std::memcpy(padded.data(), first, count * sizeof(Element));
        return load(padded.data());
    }

    template <class Element>
    static void widen(const Element* from, std::span<float> values) {
        const std::int64_t count = std::ssize(values);
        std::int64_t i = 0;
        for (; i + lanes <= count; i += lanes) {
            store(load(from + i), &values[i]);
        }
        if (i < count) {
            const Floats rest = load_some(from + i, count - i);
            std::memcpy(&values[i], &rest, (count - i) * sizeof(float));
        }
    }

    /// Within 2 units in the last place; 0 below e^-87 and infinite above e^88.
    static Floats exp(Floats x) {
        // x = n ln 2 + r, with ln 2 in two parts of which the first has few enough bits to multiply exactly.
        const Floats rounded = Simd::multiply_add(x, splat(1.44269504F), splat(rounder));
        const Floats n = rounded - rounder;
        const Floats r =
            Simd::multiply_add(n, splat(-1.42860682e-6F), Simd::multiply_add(n, splat(-0x1.62e4p-1F), x));
        constexpr std::array taylor = {1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 1 / 2.0F, 1.0F, 1.0F};
        Floats series = splat(1 / 5040.0F);
        FUSELAB_UNROLL
        for (const float coefficient : taylor) {
            series = Simd::multiply_add(series, r, splat(coefficient));
        }
        const auto power_of_two = reinterpret_cast<Floats>((reinterpret_cast<Ints>(rounded) + 127) << 23);
        const Floats capped =
            x > 88.0F ? splat(std::numeric_limits<float>::infinity()) : series * power_of_two;
        return x < -87.0F ? Floats{} : capped;
    }

    static Floats silu_of(Floats x) { return x / (1.0F + exp(-x)); }
    static Floats sigmoid_of(Floats x) { return 1.0F / (1.0F + exp(-x)); }

    template <Floats (*Function)(Floats)>
    static void map(std::span<float> values) {
        const std::int64_t count = std::ssize(values);
        std::int64_t i = 0;
        for (; i + lanes <= count; i += lanes) {
            store(Function(load(&values[i])), &values[i]);
        }
        if (i < count) {
            const Floats rest = Function(load_some(&values[i], count - i));
            std::memcpy(&values[i], &rest, (count - i) * sizeof(float));
        }
    }

    static void silu(std::span<float> values) { map<silu_of>(values); }
    static void sigmoid(std::span<float> values) { map<sigmoid_of>(values); }

    /// One stage of a Hadamard transform: the sum and the difference of values `distance` apart.
    [[gnu::always_inline]] static void butterflies(std::span<float> values, std::size_t distance) {
        for (std::size_t first = 0; first < values.size(); first += 2 * distance) {
            float* __restrict low = &values[first];
            float* __restrict high = low + distance;
            for (std::size_t i = 0; i < distance; ++i) {
                const float difference = low[i] - high[i];
                low[i] += high[i];
                high[i] = difference;
            }
        }
    }

    static void hadamard(std::span<float> values, std::int64_t span) {
        // Stages that are narrower than a vector are vectorised only when their distance is a constant.
        std::int64_t distance = 1;
        if (span >= 16) {
            butterflies(values, 1);
            butterflies(values, 2);
            butterflies(values, 4);
            butterflies(values, 8);
            distance = 16;
        }
        for (; distance < span; distance *= 2) {
            butterflies(values, distance);
        }
        const float scale = 1 / std::sqrt(static_cast<float>(span));
        for (float& value : values) {
            value *= scale;
        }
    }

    static float sum_of_squares(std::span<const float> values) {
        const std::int64_t count = std::ssize(values);
        Floats sums{};
        for (std::int64_t i = 0; i < count; i += lanes) {
            const Floats x = i + lanes <= count ? load(&values[i]) : load_some(&values[i], count - i);
            sums += x * x;
        }
        return Simd::sum(sums);
    }

    static void to_halves(std::span<const float> values, Half* halves) {
        std::size_t i = 0;
        for (; i + lanes <= values.size(); i += lanes) {
            Simd::store_halves(load(&values[i]), halves + i);
        }
        for (; i < values.size(); ++i) {
            halves[i] = to_half(values[i]);
        }
    }

    /// Plain loops, which the compiler vectorises.
    static ActivationBlock quantize_block(const float* values) {
        // Compared as integers, a NaN is the largest magnitude, so it reaches the scale and is not lost.
        std::int32_t largest_bits = 0;
        for (int i = 0; i < ActivationBlock::values; ++i) {
            largest_bits = std::max(largest_bits, std::bit_cast<std::int32_t>(values[i]) & 0x7FFFFFFF);
        }
        const auto largest = std::bit_cast<float>(largest_bits);
        const float inverse = largest > 1e-35F ? 127 / largest : 0;
        ActivationBlock block{.scale = largest / 127};
        std::int16_t first_half = 0;
        std::int16_t whole = 0;
        for (int i = 0; i < ActivationBlock::values; ++i) {
            const auto code =
                static_cast<std::int8_t>(std::bit_cast<std::int32_t>(values[i] * inverse + rounder));
            block.codes[i] = code;
            first_half += i < 16 ? code : 0;
            whole += code;
        }
        block.sums = {first_half, static_cast<std::int16_t>(whole - first_half)};
        return block;
    }

    static void quantize(std::span<const float> values, ActivationBlock* blocks) {
        for (std::size_t b = 0; b < values.size() / ActivationBlock::values; ++b) {
            blocks[b] = quantize_block(&values[b * ActivationBlock::values]);
        }
    }
};

} // namespace fuselab::engine::cpu
