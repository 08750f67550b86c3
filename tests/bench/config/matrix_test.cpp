#include "bench/config/matrix.hpp"
#include "bench/config/profile.hpp"
#include "engine/base/error.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<Cell> cells(const std::vector<std::pair<std::string, std::string>>& flags) {
    Matrix matrix{.models = {"m"}};
    const Options options = matrix_options(matrix);
    for (const auto& [flag, value] : flags) {
        find_flag(options, flag).option->apply(value);
    }
    return cells_of(matrix, std::vector<Both<std::size_t>>{{0, 1}});
}

std::vector<std::string> labels(const std::vector<Cell>& all, const std::string& key) {
    std::vector<std::string> result(all.size());
    std::ranges::transform(all, result.begin(), [&](const Cell& cell) {
        return cell.test.name() + " " + to_text(cell.settings.at(key));
    });
    return result;
}

TEST(Matrix, SweepsInTheOrderAskedForWithEverySettingPinned) {
    const auto all = cells({{"-ub", "512, 128"}, {"-n", "8"}, {"-pg", "4,2"}});
    EXPECT_THAT(labels(all, "ubatch"),
                ElementsAre("pp512 512", "tg8 512", "pp4+tg2 512", "pp512 128", "tg8 128", "pp4+tg2 128"));
    EXPECT_EQ(all.back().id, 6);
    EXPECT_EQ(find<bool>(all[0].settings, "flash_attention"), true);
    EXPECT_EQ(find<std::string>(all[0].settings, "cache_type_k"), "f16");
}

TEST(Matrix, RangesAreLlamaBenchs) {
    EXPECT_THAT(labels(cells({{"-p", "8-40*2"}, {"-n", "0"}, {"-ub", "4"}}), "ubatch"),
                ElementsAre("pp8 4", "pp16 4", "pp32 4"));
    EXPECT_THAT(labels(cells({{"-p", "0"}, {"-ub", "1-2,16-48+32"}}), "ubatch"),
                ElementsAre("tg128 1", "tg128 2", "tg128 16", "tg128 48"));
    for (const char* range : {"8-4", "0-8*2", "1-8*1", "1-8+0", "1-", "1-8+"}) {
        EXPECT_THAT([&] { cells({{"-p", range}}); }, ThrowsMessage<Error>(HasSubstr("the range"))) << range;
    }
    EXPECT_THAT([] { cells({{"--exclude", "ub=1-4"}}); }, ThrowsMessage<Error>(HasSubstr("is a range")));
}

TEST(Matrix, AnUnknownKeyToExcludeByIsRefusedWithItsLine) {
    const auto exclude_by = [](const std::string& key) {
        Matrix matrix;
        const Options options = matrix_options(matrix);
        const std::vector<Assignment> flags{{find_flag(options, "--set").option, "lanes=1,2", "--set"}};
        apply_all(parse_profile("prompt = 0\n[[exclude]]\n" + key + " = 1\n", "my.toml", options), flags);
        return matrix.exclusions;
    };
    EXPECT_EQ(exclude_by("lanes").size(), 1);
    EXPECT_THAT([&] { exclude_by("ubatsh"); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr("my.toml:2"), HasSubstr("ubatch"))));
}

TEST(Matrix, AnEndlessSweepIsRefused) {
    EXPECT_THAT([] { cells({{"-p", "1-16000000"}}); }, ThrowsMessage<Error>(HasSubstr("over 10000 values")));
    EXPECT_THAT([] { cells({{"-p", "1-9000"}, {"-d", "1-9000"}, {"--exclude", "model=m"}}); },
                ThrowsMessage<Error>(HasSubstr("100000")));
}

TEST(Matrix, DevicesAreSpeltAsLlamaCppSpellsThem) {
    EXPECT_THAT(labels(cells({{"-p", "0"}, {"-dev", "cuda1/Cuda0,VULKAN0,None,cpu1,myNpu0"}}), "devices"),
                ElementsAre("tg128 CUDA1/CUDA0", "tg128 Vulkan0", "tg128 CPU", "tg128 CPU1", "tg128 myNpu0"));
}

TEST(Matrix, WhatEveryCellCopiesIsLimited) {
    std::vector<std::pair<std::string, std::string>> flags(101);
    for (std::size_t i = 0; i < flags.size(); ++i) {
        flags[i] = {"--set", "key" + std::to_string(i) + "=1"};
    }
    EXPECT_THAT([&] { cells(flags); }, ThrowsMessage<Error>(HasSubstr("a cell has over 100 settings")));
    flags.assign(1001, {"--exclude", "depth=1"});
    EXPECT_THAT([&] { cells(flags); }, ThrowsMessage<Error>(HasSubstr("over 1000 conditions")));
    flags = {{"--set", "key=a," + std::string(9000, 'b')}};
    EXPECT_THAT([&] { cells(flags); }, ThrowsMessage<Error>(HasSubstr("over 8192 bytes")));
}

TEST(Matrix, AThousandsSeparatorIsNoSweep) {
    EXPECT_THAT([] { cells({{"-p", "4,096"}}); }, ThrowsMessage<Error>(HasSubstr("no thousands separator")));
    EXPECT_EQ(cells({{"-p", "64,128,0"}, {"-n", "0"}}).size(), 2U);
}

TEST(Matrix, ZeroDropsATest) {
    EXPECT_THAT(labels(cells({{"-p", "0"}, {"-fa", "0,ON"}}), "flash_attention"),
                ElementsAre("tg128 off", "tg128 on"));
    EXPECT_THAT([] { cells({{"-p", "0"}, {"-n", "0"}}); }, ThrowsMessage<Error>(HasSubstr("no test")));
}

TEST(Matrix, ACommaSplitIsRefusedAndASweepOfSplitsIsNot) {
    EXPECT_THAT([] { cells({{"-ts", "5,5"}}); }, ThrowsMessage<Error>(HasSubstr("did you mean 5/5?")));
    EXPECT_THAT(labels(cells({{"-ts", "1/1,3/1"}, {"-p", "0"}}), "tensor_split"),
                ElementsAre("tg128 1/1", "tg128 3/1"));
    EXPECT_THROW(cells({{"-ts", "1/-1"}}), Error);
    EXPECT_THROW(cells({{"-ts", "1/x"}}), Error);
}

TEST(Matrix, EachSetOfDevicesTakesTheSplitsOfItsLength) {
    const auto all = cells({{"-dev", "A/B,A/B/C"}, {"-ts", "1/1,1/1/0.05"}, {"-p", "0"}});
    EXPECT_THAT(labels(all, "tensor_split"), ElementsAre("tg128 1/1", "tg128 1/1/0.05"));
    EXPECT_THROW(cells({{"-dev", "A/B"}, {"-ts", "1/1/1"}}), Error);
}

TEST(Matrix, AForksOwnSettingsPassThrough) {
    const auto all = cells({{"-ctk", "turbo3"}, {"-sm", "graph"}, {"--set", "fmoe=1"}});
    EXPECT_EQ(find<std::string>(all[0].settings, "cache_type_k"), "turbo3");
    EXPECT_EQ(find<std::int64_t>(all[0].settings, "fmoe"), 1);
    EXPECT_THAT([] { cells({{"-sm", "layr"}}); }, ThrowsMessage<Error>(HasSubstr("'layer'")));
    EXPECT_THROW(cells({{"--set", "ubatch=1"}}), Error);
}

} // namespace
} // namespace fuselab::bench
