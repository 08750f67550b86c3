// Each weight type's bits, against what other programs read from the same bytes.
#include "engine/formats/blocks.hpp"
#include "engine/formats/quantize.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <map>
#include <random>

namespace fuselab::engine {
namespace {

using enum DataType;

/// Any bytes at all, as long as the scales among them are finite.
std::vector<std::byte> arbitrary_blocks(DataType type) {
    std::minstd_rand random(1);
    std::vector<std::byte> bytes(bytes_of(type, 1024));
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        unsigned byte = (random() >> 8U) & 0xFFU;
        if (type == mxfp4) {
            byte = i % sizeof(BlockMxfp4) == 0 ? 120 + byte % 8 : byte;
        } else if (i % 2 == 1 && (byte & 0x7CU) == 0x7CU) {
            byte ^= 0x40U;
        }
        bytes[i] = static_cast<std::byte>(byte);
    }
    return bytes;
}

std::uint32_t fingerprint(const std::vector<float>& values) {
    std::uint32_t hash = 0;
    for (const float value : values) {
        hash = (hash ^ std::bit_cast<std::uint32_t>(value + 0.0F) ^ (hash >> 15U)) * 16777619U;
    }
    return hash;
}

TEST(Blocks, EachRowOfTheTableIsInItsPlace) {
    for (std::size_t i = 0; i < type_layouts.size(); ++i) {
        EXPECT_EQ(type_layouts[i].type, static_cast<DataType>(i));
    }
}

// The fingerprints are of what llama.cpp 34af94cd9 decodes.
TEST(Blocks, DecodeToLlamaCppsVeryValues) {
    const std::map<DataType, std::uint32_t> expected = {
        {q4_0, 0x134A2E2F},  {q8_0, 0x8AC669A3}, {q4_k, 0x016AADB5},   {q5_k, 0x18EF4728},
        {q6_k, 0x058D934F},  {q3_k, 0xCA4C6615}, {iq4_nl, 0xE07696E0}, {iq4_xs, 0x08E135B0},
        {mxfp4, 0xF89F6970}, {q2_0, 0xA1C97BA2}, {q1_0, 0xF7E8D549},   {tq1_0, 0xE03DFCA8},
        {tq2_0, 0x327FE7F0}};
    for (const auto& [type, theirs] : expected) {
        EXPECT_EQ(fingerprint(dequantized(type, arbitrary_blocks(type))), theirs) << name_of(type);
    }
}

// The fingerprint is of what TheTom/llama-cpp-turboquant 69d8e4be4 decodes.
TEST(Blocks, Tq4IsTheForksAndLosesLittleInEightBits) {
    std::array<BlockTq4, 32> blocks{};
    std::memcpy(blocks.data(), arbitrary_blocks(tq4_1s).data(), sizeof(blocks));
    std::vector<float> exact;
    for (const BlockTq4& block : blocks) {
        std::ranges::copy(block.exact_values(), std::back_inserter(exact));
    }
    EXPECT_EQ(fingerprint(exact), 0xF583496D);

    const std::vector<float> rounded = dequantized(tq4_1s, arbitrary_blocks(tq4_1s));
    for (std::size_t i = 0; i < exact.size(); ++i) {
        const float step = to_float(blocks[i / 32].group(0).unit);
        EXPECT_NEAR(rounded[i], exact[i], 0.501F * step + 127 * 0x1p-25F); // a tiny step is itself coarse
    }
}

// The first block of Ternary-Bonsai-2-2B's embedding, and its reading, from a published note on that file.
TEST(Blocks, Ptq1ReadsABlockOfARealModel) {
    constexpr auto bytes = std::to_array<std::uint8_t>(
        {0x06, 0x97, 0x4d, 0x48, 0xd8, 0x85, 0x6b, 0xa5, 0xe1, 0x65, 0x49, 0x9d, 0x58, 0xb3,
         0xd3, 0x0a, 0x60, 0x16, 0x25, 0xde, 0xdd, 0x98, 0x2f, 0x05, 0xf4, 0xcb, 0xf5, 0x24});
    constexpr float d = 0.0193634033203125F;
    const std::vector<float> values = dequantized(ptq1_0, std::as_bytes(std::span(bytes)));
    EXPECT_EQ(std::vector(values.begin(), values.begin() + 8),
              (std::vector<float>{-d, 0, -d, -d, d, 0, 0, 0}));
    EXPECT_EQ(std::ranges::count(values, -d), 42);
    EXPECT_EQ(std::ranges::count(values, d), 44);
    EXPECT_TRUE(std::ranges::equal(quantized(ptq1_0, values), std::as_bytes(std::span(bytes))));
}

TEST(Blocks, Pq2IsTwoBlocksOfQ2WithOneScale) {
    const std::vector<std::byte> wide = arbitrary_blocks(pq2_0);
    std::vector<std::byte> narrow;
    for (auto block = wide.begin(); block != wide.end(); block += sizeof(BlockPq2)) {
        for (const int codes : {2, 18}) {
            narrow.insert(narrow.end(), block, block + 2);
            narrow.insert(narrow.end(), block + codes, block + codes + 16);
        }
    }
    EXPECT_EQ(dequantized(pq2_0, wide), dequantized(q2_0, narrow));
}

TEST(Blocks, TernaryTypesHoldTernaryWeightsExactly) {
    std::minstd_rand random(1);
    std::vector<float> values(4096);
    std::ranges::generate(values, [&] { return 0.25F * (static_cast<float>(random() % 3) - 1); });
    for (const DataType type : {q2_0, pq2_0, tq1_0, tq2_0, ptq1_0}) {
        EXPECT_EQ(dequantized(type, quantized(type, values)), values) << name_of(type);
    }
}

TEST(Blocks, ATypeThatIsNoWeightHasNoBlock) {
    EXPECT_THROW(quantized(i32, std::vector<float>(32)), Error);
    EXPECT_THROW(quantized(q8_1, std::vector<float>(32)), Error);
}

} // namespace
} // namespace fuselab::engine
