// The kernels on AVX2, with FMA and F16C.
#include "engine/backends/cpu/kernels/prelude.hpp"

#ifdef __x86_64__
#include <immintrin.h>

FUSELAB_BEGIN_TARGET("avx2,fma,f16c")
#include "engine/backends/cpu/kernels/table.hpp"

namespace fuselab::engine::cpu {
namespace {

struct Avx2 {
    using Floats [[gnu::vector_size(32)]] = float;
    using Ints [[gnu::vector_size(32)]] = std::int32_t;

    static constexpr int lanes = 8;
    static constexpr int tile_columns = 4;
    static constexpr bool sums_quads = false;

    static __m256i raw(Ints x) { return reinterpret_cast<__m256i>(x); }
    static Ints ints(__m256i x) { return reinterpret_cast<Ints>(x); }
    static __m128i load_128(const void* first) { return _mm_loadu_si128(static_cast<const __m128i*>(first)); }

    static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

    static float sum(Floats x) {
        const __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
        const __m128 two = four + _mm_movehl_ps(four, four);
        return two[0] + two[1];
    }

    static Ints load_bytes(const std::int8_t* bytes) {
        return ints(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes)));
    }
    static Ints load_shorts(const void* first) { return ints(_mm256_cvtepu16_epi32(load_128(first))); }
    static Floats load_halves(const Half* halves) { return _mm256_cvtph_ps(load_128(halves)); }

    static void store_halves(Floats values, Half* halves) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(halves),
                         _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    }

    static Ints pair_products(Ints a, Ints b) { return ints(_mm256_maddubs_epi16(raw(a), raw(b))); }

    static Ints signed_pair_products(Ints a, Ints b) {
        return ints(_mm256_maddubs_epi16(_mm256_abs_epi8(raw(a)), _mm256_sign_epi8(raw(b), raw(a))));
    }

    static Ints add_shorts(Ints a, Ints b) { return ints(_mm256_add_epi16(raw(a), raw(b))); }
    static Ints weigh_pairs(Ints a, Ints b) { return ints(_mm256_madd_epi16(raw(a), raw(b))); }

    static Ints look_up(const std::array<std::uint8_t, 16>& table, Ints indices) {
        return ints(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_128(table.data())), raw(indices)));
    }

    static Ints settled(Ints x) {
        asm volatile("" : "+x"(x));
        return x;
    }
};

} // namespace
} // namespace fuselab::engine::cpu
FUSELAB_END_TARGET
#endif

namespace fuselab::engine::cpu {

const Kernels* avx2_kernels() {
#ifdef __x86_64__
    // Every processor with these two has F16C.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return &kernel_table<Avx2>;
    }
#endif
    return nullptr;
}

} // namespace fuselab::engine::cpu
