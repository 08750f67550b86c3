// The kernels on the compiler's own 128-bit vectors, which become SSE2, NEON or plain code.
#include "engine/backends/cpu/kernels/table.hpp"

namespace fuselab::engine::cpu {
namespace {

struct Portable {
    using Floats [[gnu::vector_size(16)]] = float;
    using Ints [[gnu::vector_size(16)]] = std::int32_t; // also carries bytes and shorts
    using Shorts [[gnu::vector_size(16)]] = std::int16_t;

    static constexpr int lanes = 4;
    static constexpr int tile_columns = 4;
    /// Whether `add_quad_products` stands in for the two kinds of pair products and `add_shorts`.
    static constexpr bool sums_quads = false;

    static Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
    static float sum(Floats x) { return (x[0] + x[2]) + (x[1] + x[3]); }

    static Ints load_bytes(const std::int8_t* bytes) { return Ints{bytes[0], bytes[1], bytes[2], bytes[3]}; }

    /// Without their signs.
    static Ints load_shorts(const void* first) {
        using Packed [[gnu::vector_size(8)]] = std::uint16_t;
        Packed shorts;
        std::memcpy(&shorts, first, sizeof(shorts));
        return __builtin_convertvector(shorts, Ints);
    }

    static Floats load_halves(const Half* halves) {
        const Ints bits = load_shorts(halves);
        const Ints magnitude = bits & 0x7FFF;
        const auto subnormal = reinterpret_cast<Ints>(__builtin_convertvector(magnitude, Floats) * 0x1p-24F);
        const Ints normal = (magnitude << 13) + (((magnitude >= 0x7C00) & (112 << 23)) + (112 << 23));
        return reinterpret_cast<Floats>((magnitude < 0x400 ? subnormal : normal) | (bits ^ magnitude) << 16);
    }

    static void store_halves(Floats values, Half* halves) {
        for (int i = 0; i < lanes; ++i) {
            halves[i] = to_half(values[i]);
        }
    }

    /// Shorts, each the sum of two neighbouring products of bytes.
    static Ints signed_pair_products(Ints a, Ints b) {
        const auto x = reinterpret_cast<Shorts>(a);
        const auto y = reinterpret_cast<Shorts>(b);
        return reinterpret_cast<Ints>((x << 8 >> 8) * (y << 8 >> 8) + (x >> 8) * (y >> 8));
    }

    /// The same, for `a` in 0 to 127.
    static Ints pair_products(Ints a, Ints b) { return signed_pair_products(a, b); }

    static Ints add_shorts(Ints a, Ints b) {
        return reinterpret_cast<Ints>(reinterpret_cast<Shorts>(a) + reinterpret_cast<Shorts>(b));
    }

    /// Each the sum of two neighbouring products of shorts.
    static Ints weigh_pairs(Ints a, Ints b) {
        return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
    }

    /// The entry for each byte of `indices`.
    static Ints look_up(const std::array<std::uint8_t, 16>& table, Ints indices) {
        auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof(Ints)>>(indices);
        for (std::uint8_t& byte : bytes) {
            byte = table[byte];
        }
        return std::bit_cast<Ints>(bytes);
    }

    /// The same value, at a point that the compiler may not reorder a sum across. Left free, it forms all of
    /// a tile's products before their sums, and runs out of registers.
    static Ints settled(Ints x) { return x; }
};

} // namespace

const Kernels& portable_kernels() {
    return kernel_table<Portable>;
}

} // namespace fuselab::engine::cpu
