// The kernels on AVX-512 with VNNI, whose one instruction sums four products of bytes into each lane.
#include "engine/backends/cpu/kernels/prelude.hpp"

#ifdef __x86_64__
#ifndef __clang__
// GCC 12 warns of the undefined vectors inside its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

FUSELAB_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")
#include "engine/backends/cpu/kernels/table.hpp"

namespace fuselab::engine::cpu {
namespace {

struct Avx512 {
    using Floats [[gnu::vector_size(64)]] = float;
    using Ints [[gnu::vector_size(64)]] = std::int32_t;

    static constexpr int lanes = 16;
    static constexpr int tile_columns = 8;
    static constexpr bool sums_quads = true;

    static __m512i raw(Ints x) { return reinterpret_cast<__m512i>(x); }
    static Ints ints(__m512i x) { return reinterpret_cast<Ints>(x); }
    static __m256i load_256(const void* first) {
        return _mm256_loadu_si256(static_cast<const __m256i*>(first));
    }

    static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
    static float sum(Floats x) { return _mm512_reduce_add_ps(x); }

    static Ints load_bytes(const std::int8_t* bytes) {
        return ints(_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes))));
    }

    static Ints load_shorts(const void* first) { return ints(_mm512_cvtepu16_epi32(load_256(first))); }
    static Floats load_halves(const Half* halves) { return _mm512_cvtph_ps(load_256(halves)); }

    static void store_halves(Floats values, Half* halves) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(halves),
                            _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    }

    /// The bytes of `a` are unsigned, and those of `b` signed.
    static Ints add_quad_products(Ints sums, Ints a, Ints b) {
        return ints(_mm512_dpbusd_epi32(raw(sums), raw(a), raw(b)));
    }

    static Ints weigh_pairs(Ints a, Ints b) { return ints(_mm512_madd_epi16(raw(a), raw(b))); }

    static Ints look_up(const std::array<std::uint8_t, 16>& table, Ints indices) {
        const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.data()));
        return ints(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), raw(indices)));
    }

    static Ints settled(Ints x) {
        asm volatile("" : "+v"(x));
        return x;
    }
};

} // namespace
} // namespace fuselab::engine::cpu
FUSELAB_END_TARGET
#endif

namespace fuselab::engine::cpu {

const Kernels* avx512_kernels() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
        static const Kernels kernels = [] {
            Kernels table = kernel_table<Avx512>;
            if (__builtin_cpu_is("amd")) {
                table.memory_streams = 1; // a quarter faster on Zen 5, where Zen 3 wants several
            }
            return table;
        }();
        return &kernels;
    }
#endif
    return nullptr;
}

} // namespace fuselab::engine::cpu
