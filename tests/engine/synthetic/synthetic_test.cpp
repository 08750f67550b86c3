#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/formats/quantize.hpp"
#include "engine/synthetic/random_weights.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/engine/support/scratch_folder.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselab::engine {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Synthetic, TheLargeShapesHaveTheirOriginalsParameters) {
    const auto parameters = [](const char* name) {
        return count_parameters(parse_synthetic_name(name).shape);
    };
    // The Llamas also hold a RoPE divisor for each pair.
    EXPECT_EQ(parameters("synth:llama-1b:f16"), 1'235'814'400 + 32);
    EXPECT_EQ(parameters("synth:llama-8b:f16"), 8'030'261'248 + 64);
    EXPECT_EQ(parameters("Synth:MoE-30B:Q4_K_M"), 30'532'122'624);
    EXPECT_EQ(parameters("synth:moe-8b:q4_0"), 30'532'122'624 - 36 * std::int64_t{623'120'640}); // a layer
}

TEST(Synthetic, AWrongNameGetsTheNearestRightOne) {
    const auto refused = [](const char* name, const char* part) {
        EXPECT_THAT([&] { parse_synthetic_name(name); }, ThrowsMessage<Error>(HasSubstr(part)));
    };
    refused("synth:lama-8b:q4_0", "llama-8b");
    refused("synth:tiny:q4km", "q4_k_m");
    refused("synth:tiny", "synth:SHAPE:TYPE");
    refused("synth:tiny:q4_0:x", "synth:SHAPE:TYPE");
}

TEST(Synthetic, EveryTypeIsCentredAndAsLargeAsAsked) {
    for (const DataType type : weight_types) {
        const TensorRecipe recipe{{"w", type, 4096, 32}, Filling::centred, 0.02F};
        std::vector<std::byte> bytes(recipe.info.bytes());
        fill_rows(recipe, 1, 0, bytes);
        const std::vector<float> values = dequantized(type, bytes);
        double mean = 0;
        double square = 0;
        for (const double value : values) {
            mean += value / static_cast<double>(values.size());
            square += value * value / static_cast<double>(values.size());
        }
        EXPECT_NEAR(mean, 0, 0.02 * 0.015) << name_of(type); // five standard errors
        EXPECT_NEAR(std::sqrt(square), 0.02, 0.002) << name_of(type);
    }
}

TEST(Synthetic, TheBytesFollowTheSeed) {
    const ScratchFolder folder;
    const auto made = [&](std::uint64_t seed) {
        write_synthetic_model({.seed = seed}, folder / "m.gguf");
        const MappedFile file(folder / "m.gguf");
        return std::string(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
    };
    EXPECT_TRUE(made(1) == made(1));
    EXPECT_TRUE(made(1) != made(2));
}

TEST(Synthetic, TokensAreDistinct) {
    const ScratchFolder folder;
    const GgufFile file(cached_synthetic_model("synth:tiny-moe:q4_0", folder.path()));
    const std::vector<std::string>& tokens = file.metadata().find("tokenizer.ggml.tokens")->texts;
    EXPECT_EQ(std::set(tokens.begin(), tokens.end()).size(), file.find("token_embd.weight")->rows);
}

TEST(Synthetic, TheCacheKeepsAWholeFileAndMendsADamagedOne) {
    const ScratchFolder folder;
    const std::filesystem::path path = cached_synthetic_model("synth:tiny:q4_0", folder.path());
    const auto size = std::filesystem::file_size(path);
    std::filesystem::create_hard_link(path, folder / "first");
    EXPECT_TRUE(equivalent(cached_synthetic_model("synth:TINY:Q4_0", folder.path()), folder / "first"));
    std::filesystem::resize_file(path, size / 2);
    EXPECT_EQ(file_size(cached_synthetic_model("synth:tiny:q4_0", folder.path())), size);
}

} // namespace
} // namespace fuselab::engine
