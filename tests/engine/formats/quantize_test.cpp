#include "engine/base/error.hpp"
#include "engine/formats/blocks.hpp"
#include "engine/formats/quantize.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace fuselab::engine {
namespace {

TEST(Half, EveryValueSurvivesARoundTrip) {
    for (int bits = 0; bits < 65536; ++bits) {
        const auto half = static_cast<Half>(bits);
        if (std::isnan(to_float(half))) {
            ASSERT_TRUE(std::isnan(to_float(to_half(to_float(half)))));
        } else {
            ASSERT_EQ(to_half(to_float(half)), half);
        }
    }
    EXPECT_EQ(to_float(Half{0x3C00}), 1.0F);
    EXPECT_EQ(to_float(Half{0x0001}), 0x1p-24F);
    EXPECT_EQ(to_float(Half{0xFBFF}), -65504.0F);
}

TEST(Half, TiesRoundToEven) {
    for (int bits = 0; bits < 0x7BFF; ++bits) {
        const float middle = (to_float(static_cast<Half>(bits)) + to_float(static_cast<Half>(bits + 1))) / 2;
        ASSERT_EQ(to_half(middle), static_cast<Half>(bits + bits % 2));
        ASSERT_EQ(to_half(std::nextafter(middle, 0.0F)), static_cast<Half>(bits));
    }
    EXPECT_TRUE(std::isinf(to_float(to_half(65520.0F))));
    EXPECT_EQ(to_float(to_bfloat16(1.0F + 0x1p-8F)), 1.0F);
    EXPECT_EQ(to_float(to_bfloat16(1.0F + 0x3p-8F)), 1.0F + 0x1p-6F);
}

double relative_error(DataType type) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    std::vector<float> values(8192);
    for (float& value : values) {
        value = normal(random);
    }
    const std::vector<float> back = dequantized(type, quantized(type, values));
    double squares = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        squares += std::pow(back[i] - values[i], 2);
    }
    return std::sqrt(squares / static_cast<double>(values.size()));
}

// 32 normal values span about 5 deviations. Over 2^bits levels that is the step, and rounding costs step /
// sqrt(12).
TEST(Quantize, TheErrorIsWhatTheBitsAllow) {
    const auto bound = [](int bits) { return 5.0 / ((1 << bits) - 1) / std::sqrt(12); };
    EXPECT_EQ(relative_error(DataType::f32), 0);
    EXPECT_LT(relative_error(DataType::f16), 0x1p-11);
    EXPECT_LT(relative_error(DataType::bf16), 0x1p-8);
    EXPECT_LT(relative_error(DataType::q4_0), bound(4));
    EXPECT_LT(relative_error(DataType::q4_k), bound(4));
    EXPECT_LT(relative_error(DataType::q5_k), bound(5));
    EXPECT_LT(relative_error(DataType::q6_k), bound(6));
    EXPECT_LT(relative_error(DataType::q8_0), bound(8));
    EXPECT_LT(relative_error(DataType::q3_k), bound(3));
    EXPECT_LT(relative_error(DataType::iq4_nl), bound(4));
    EXPECT_LT(relative_error(DataType::iq4_xs), bound(4));
    EXPECT_LT(relative_error(DataType::tq4_1s), bound(4));
    EXPECT_LT(relative_error(DataType::mxfp4), bound(3)); // its steps are uneven, and its unit a power of two
    EXPECT_NEAR(relative_error(DataType::q1_0), std::sqrt(1 - 2 / std::numbers::pi), 0.02);
}

TEST(Quantize, ZerosStayZeros) {
    const std::vector<float> zeros(256);
    for (const DataType type : weight_types) {
        EXPECT_EQ(dequantized(type, quantized(type, zeros)), zeros) << name_of(type);
    }
}

TEST(Quantize, ACacheKeepsANaN) {
    std::vector<float> values(32, 1);
    values[7] = std::numeric_limits<float>::quiet_NaN();
    for (const DataType type : {DataType::f16, DataType::q8_0, DataType::q4_0}) {
        EXPECT_TRUE(std::isnan(dequantized(type, quantized(type, values))[7])) << name_of(type);
    }
}

TEST(Quantize, RefusesPartOfABlock) {
    EXPECT_THROW(quantized(DataType::q4_k, std::vector<float>(576)), Error);
}

} // namespace
} // namespace fuselab::engine
