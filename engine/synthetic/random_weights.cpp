#include "engine/synthetic/random_weights.hpp"

#include "engine/formats/blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

namespace fuselab::engine {
namespace {

/// SplitMix64 (Steele, Lea and Flood, 2014). The standard library's distributions differ between its
/// versions.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    std::uint64_t bits() {
        std::uint64_t x = state_ += 0x9E3779B97F4A7C15U;
        x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
        x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
        return x ^ (x >> 31U);
    }

    /// From -1 to 1.
    float even() { return static_cast<float>(static_cast<std::int32_t>(bits())) * 0x1p-31F; }

    /// Of 0.6 to 1.4, with either sign.
    float signed_gain() {
        const float x = even();
        return std::copysign(0.6F, x) + 0.8F * x;
    }

    template <class Bytes>
    void fill(Bytes& bytes) {
        std::array<std::uint64_t, (sizeof(bytes) + 7) / 8> words;
        std::ranges::generate(words, [&] { return bits(); });
        std::memcpy(&bytes, words.data(), sizeof(bytes));
    }

private:
    std::uint64_t state_;
};

/// Of a code that is drawn evenly from this many levels.
constexpr float code_rms(int levels) {
    return static_cast<float>(levels) / (2 * std::numbers::sqrt3_v<float>);
}

void draw(Random& random, float rms, float& value) {
    value = random.even() * rms * std::numbers::sqrt3_v<float>;
}

void draw(Random& random, float rms, Half& value) {
    value = to_half(random.even() * rms * std::numbers::sqrt3_v<float>);
}

void draw(Random& random, float rms, BFloat16& value) {
    value = to_bfloat16(random.even() * rms * std::numbers::sqrt3_v<float>);
}

/// Nibbles average -0.5, which the scale's random sign cancels.
void draw(Random& random, float rms, BlockQ4& block) {
    block.scale = to_half(random.signed_gain() * (rms / code_rms(16)));
    random.fill(block.codes);
}

void draw(Random& random, float rms, BlockQ8& block) {
    block.scale = to_half(std::abs(random.signed_gain()) * (rms / code_rms(256)));
    random.fill(block.codes);
    // No quantizer writes -128, and some kernels cannot negate it.
    for (std::int8_t& code : block.codes) {
        code = code == -128 ? std::int8_t{0} : code;
    }
}

/// Each group's minimum is near its scale, so that its values are centred.
GroupScales draw_group_scales(Random& random, float rms, int levels) {
    constexpr int usual_scale = 40;
    GroupScales scales{.scale =
                           to_half(std::abs(random.signed_gain()) * rms / (code_rms(levels) * usual_scale))};
    scales.min_scale = to_half(to_float(scales.scale) * static_cast<float>(levels - 1) / 2);
    std::array<std::uint8_t, 16> dice{};
    random.fill(dice);
    for (int g = 0; g < 8; ++g) {
        const int scale = usual_scale - 16 + dice[g] % 32;
        scales.set_multiples(g, scale, scale + (dice[g + 8] & 3) - (dice[g + 8] >> 6));
    }
    return scales;
}

void draw(Random& random, float rms, BlockQ4K& block) {
    block.scales = draw_group_scales(random, rms, 16);
    random.fill(block.nibbles);
}

void draw(Random& random, float rms, BlockQ5K& block) {
    block.scales = draw_group_scales(random, rms, 32);
    random.fill(block.fifth_bits);
    random.fill(block.nibbles);
}

void draw(Random& random, float rms, BlockQ6K& block) {
    block.scale = to_half(random.signed_gain() * (rms / (code_rms(64) * code_rms(256))));
    random.fill(block.nibbles);
    random.fill(block.high_pairs);
    random.fill(block.group_scales);
}

/// Of levels that are drawn evenly, times multiples that are too.
template <class Block>
float unscaled_rms() {
    using Code = typename Block::Code;
    float squares = 0;
    for (int code = 0; code < Block::codes_in_use; ++code) {
        squares += static_cast<float>((Code::level(code) - Code::zero) * (Code::level(code) - Code::zero));
    }
    return std::sqrt(squares / Block::codes_in_use) *
           (Code::has_multiples ? code_rms(-2 * Block::lowest_multiple) : 1);
}

/// Any bytes are a block, of a type with one scale, and the scale's random sign centres it.
template <class Block>
void draw(Random& random, float rms, Block& block) {
    random.fill(block);
    block.scale = to_half(random.signed_gain() * (rms / unscaled_rms<Block>()));
}

/// Two bits could also say 2, which ternary models never do.
template <class Block>
    requires(Block::Code::bits == 2 && sizeof(Block) * 4 > Block::values)
void draw(Random& random, float rms, Block& block) {
    random.fill(block);
    for (std::uint8_t& byte : block.codes) {
        byte &= ~((byte & 0x55U) << 1U);
    }
    block.scale = to_half(random.signed_gain() * rms * std::numbers::sqrt2_v<float>); // half of them are zero
}

void draw(Random& random, float rms, BlockMxfp4& block) {
    random.fill(block);
    // Rounding down to a power of two, from anywhere in an octave or so, takes off about this much.
    const float unit = 1.36F * (1 + random.even() / 3) * (rms / unscaled_rms<BlockMxfp4>());
    block.exponent = (std::bit_cast<std::uint32_t>(unit) >> 23U) + 1;
}

void draw(Random& random, float rms, BlockTq4& block) {
    constexpr float centroid_rms = 1.47F;
    random.fill(block);
    for (Half& scale : block.scales) {
        scale = to_half(std::abs(random.signed_gain()) * (rms / centroid_rms));
    }
}

template <class Block>
void draw_blocks(Random random, float rms, std::span<std::byte> row) {
    for (std::size_t offset = 0; offset < row.size(); offset += sizeof(Block)) {
        Block block;
        draw(random, rms, block);
        std::memcpy(&row[offset], &block, sizeof(block));
    }
}

void draw_centred(DataType type, Random random, float rms, std::span<std::byte> row) {
    with_block_or_number(type, [&]<class Block>() { draw_blocks<Block>(random, rms, row); });
}

/// Llama 3 slows by 8 the pairs that turn less than once in 8192 positions, spares those that turn four
/// times, and blends between them.
float rope_divisor(double base, std::int64_t pair, std::int64_t pairs) {
    const double turns = 8192 * std::pow(base, -static_cast<double>(pair) / static_cast<double>(pairs)) /
                         (2 * std::numbers::pi);
    const double spared = std::clamp((turns - 1) / 3, 0.0, 1.0);
    return static_cast<float>(1 / ((1 - spared) / 8 + spared));
}

void draw_gains(const TensorRecipe& recipe, Random random, std::span<std::byte> row) {
    for (std::int64_t i = 0; i < recipe.info.width; ++i) {
        float value = random.signed_gain() * recipe.rms;
        if (recipe.filling == Filling::positive) {
            value = std::abs(value);
        } else if (recipe.filling == Filling::decay_rates) {
            const double share = (static_cast<double>(i) + 0.5) / static_cast<double>(recipe.info.width);
            value = static_cast<float>(-0.001 * std::pow(recipe.rms / 0.001, share));
        } else if (recipe.filling == Filling::rope_divisors) {
            value = rope_divisor(recipe.rms, i, recipe.info.width);
        }
        std::memcpy(&row[i * sizeof(value)], &value, sizeof(value));
    }
}

} // namespace

void fill_rows(const TensorRecipe& recipe, std::uint64_t seed, std::int64_t first_row,
               std::span<std::byte> rows) {
    for (const char letter : recipe.info.name) {
        seed = Random(seed).bits() + letter;
    }
    seed = Random(seed).bits();
    const std::size_t row_bytes = recipe.info.row_bytes();
    for (std::int64_t row = first_row; !rows.empty(); ++row, rows = rows.subspan(row_bytes)) {
        const Random random(Random(seed + row).bits());
        if (recipe.filling == Filling::centred) {
            draw_centred(recipe.info.type, random, row < recipe.quiet_rows ? recipe.rms / 3 : recipe.rms,
                         rows.first(row_bytes));
        } else {
            draw_gains(recipe, random, rows.first(row_bytes));
        }
    }
}

} // namespace fuselab::engine
