#include "bench/core/kernel_name.hpp"
#include "bench/core/limits.hpp"
#include "bench/import/results.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/import/fixtures.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace fuselab::bench::imported {
namespace {

using testing::HasSubstr;
using testing::SizeIs;
using testing::ThrowsMessage;

std::string repeated(std::string_view text, std::size_t times) {
    std::string result;
    for (std::size_t i = 0; i < times; ++i) {
        result += text;
    }
    return result;
}

std::string record_with(const std::string& value) {
    return R"({"n_prompt": 8, "n_gen": 0, "avg_ts": 2.5, "extra": )" + value + "}\n";
}

void expect_past_limit(const std::string& bytes, const std::string& message) {
    EXPECT_THAT([&] { read_results(bytes); },
                ThrowsMessage<Error>(HasSubstr(message + ", which is the limit")));
}

TEST(ImportLimits, NestingIsCountedOutsideStrings) {
    const auto nested = [](std::size_t depth) { return repeated("[", depth) + repeated("]", depth); };
    EXPECT_THAT(read_results(record_with(nested(deepest_json - 1))).speeds, SizeIs(1));
    EXPECT_THAT(read_results(record_with("\"\\\"" + nested(1000) + "\"")).speeds, SizeIs(1));
    expect_past_limit("\n" + record_with(nested(100'000)), "line 2: the record nests over 100 deep");
}

TEST(ImportLimits, WidthIsLimitedInEveryForm) {
    std::string names;
    std::string members;
    for (std::size_t column = 0; column < ImportLimits::columns; ++column) {
        names += fmt::format(",c{}", column);
        members += fmt::format(R"(, "c{}": 1)", column);
    }
    expect_past_limit("test,t/s" + names + "\n", "line 1: the table has over 1000 columns");
    expect_past_limit(record_with("1" + members), "line 1: the row has over 1000 columns");
    expect_past_limit("INSERT INTO llama_bench (avg_ts" + names + ") VALUES (1);", "has over 1000 columns");
    expect_past_limit("test,t/s," + repeated("c", 257) + "\n", "a column's name has over 256 bytes");
}

TEST(ImportLimits, ASpreadsheetsPaddingIsNoColumn) {
    EXPECT_THAT(read_results(replaced(csv, "\n", repeated(",", 16'000) + "\n")).speeds, SizeIs(2));
}

TEST(ImportLimits, LengthIsLimited) {
    expect_past_limit(markdown + std::string(ImportLimits::lines, '\n'), "the file has over 4000000 lines");
    expect_past_limit(markdown + std::string(ImportLimits::line_bytes + 1, 'x'),
                      "line 5 has over 16777216 bytes");
    expect_past_limit("test,t/s\n" + repeated("pp1,1\n", ImportLimits::rows + 1),
                      "line 250002: the file has over 250000 rows");
    expect_past_limit(repeated("A(): OK\n", ImportLimits::rows + 1), "the file has over 250000 rows");
    expect_past_limit("Name,Calls,TotalDurationNs\nk,9000000000000000,1\n",
                      "line 2: the row has over 10000000000000 launches");
}

TEST(ImportLimits, ANameThatDemanglesToTerabytesStaysMangled) {
    EXPECT_EQ(short_kernel_name("_Z1kIJ1a1pIS0_S0_ES1_IS2_S2_EEEvv"), "k<a, p<a, a>, p<p<a, a>, p<a, a>>>");
    std::string name = "_Z1kIJ1a1pIS0_S0_E";
    for (const char part : std::string_view("23456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        name += fmt::format("S1_IS{0}_S{0}_S{0}_E", part);
    }
    name += "EEvv";
    EXPECT_EQ(short_kernel_name(name), name);
}

} // namespace
} // namespace fuselab::bench::imported
