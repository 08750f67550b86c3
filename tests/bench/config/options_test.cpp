#include "bench/config/profile.hpp"
#include "bench/config/values.hpp"
#include "engine/base/error.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Profile : public ::testing::Test {
protected:
    void read(const std::string& text, const std::vector<std::pair<std::string, std::string>>& flags = {}) {
        std::vector<Assignment> given;
        given.reserve(flags.size());
        for (const auto& [flag, value] : flags) {
            given.push_back({find_flag(options, flag).option, value, flag});
        }
        apply_all(parse_profile(text, "p.toml", options), given);
    }

    std::string error_of(const std::string& text) {
        try {
            read(text);
        } catch (const Error& error) {
            return error.what();
        }
        return "no error";
    }

    int blocks = 0;
    bool no_census = false;
    std::vector<std::string> splits;
    std::vector<std::string> variables;
    Options options{{"max-blocks", "N", "", into(blocks, 1)},
                    {"no-census", "", "", into(no_census), Arity::toggle},
                    {"tensor-split", "", "", into(splits), Arity::many, {"-ts"}},
                    {"env", "", "", into(variables), Arity::additive}};
};

TEST_F(Profile, ReadsAsPeopleSaveIt) {
    read("\xEF\xBB\xBFMax-Blocks = \"7\"\r\nts = ['1/1', '3/1']\r\ncensus = false\r\n[env]\r\nA = 1\r\n");
    EXPECT_EQ(blocks, 7);
    EXPECT_TRUE(no_census);
    EXPECT_THAT(splits, ElementsAre("1/1", "3/1"));
    EXPECT_THAT(variables, ElementsAre("A=1"));
}

TEST_F(Profile, ReadsWhatPowerShellWrites) {
    std::string utf16 = "\xFF\xFE";
    for (const char letter : std::string("max_blocks = 7\r\n")) {
        utf16 += {letter, '\0'};
    }
    read(utf16);
    EXPECT_EQ(blocks, 7);
}

TEST_F(Profile, FlagsWin) {
    read("max_blocks = 7\ntensor_split = ['1/1']\nenv = ['A=1']",
         {{"--max-blocks", "2"}, {"-ts", "2/1"}, {"--env", "B=2"}});
    EXPECT_EQ(blocks, 2);
    EXPECT_THAT(splits, ElementsAre("2/1"));
    EXPECT_THAT(variables, ElementsAre("A=1", "B=2"));
}

TEST_F(Profile, ErrorsNameTheLineAndTheCause) {
    EXPECT_EQ(error_of("\nmax_blokcs = 1"), "p.toml:2: unknown key 'max_blokcs'; did you mean 'max_blocks'?");
    EXPECT_EQ(error_of("max_blocks = 0"), "p.toml:1: max_blocks: '0' is not a whole number of at least 1");
    EXPECT_EQ(error_of("\n"), "p.toml is empty");
    EXPECT_THAT(error_of("max_blocks = [1, 2]"), HasSubstr("one value"));
    EXPECT_THAT(error_of("ts = '1/1'\ntensor_split = '2/1'"),
                AllOf(HasSubstr("p.toml:2"), HasSubstr("already set")));
    EXPECT_THAT(error_of("\n\nts = 1/1"), HasSubstr("p.toml:3: not valid TOML"));
}

TEST_F(Profile, TextIsTakenAsWrittenAndAnotherEncodingIsNamed) {
    read("# caf\u00E9\rmax_blocks = 7\r");
    EXPECT_EQ(blocks, 7);
    EXPECT_THAT(error_of("\n# caf\xE9\nmax_blocks = 7"), HasSubstr("p.toml:2: this is not UTF-8 text"));
    EXPECT_THAT(error_of(std::string("t\0s\0", 4)), HasSubstr("UTF-16 with a byte order mark"));
    EXPECT_THAT(error_of("max_blocks\u00A0= 7"), HasSubstr("no-break space"));
    read("env = 'A=x\u00A0\u2013'");
    EXPECT_THAT(variables, ElementsAre("A=x\u00A0\u2013"));
    EXPECT_EQ(error_of("\xFF\xFE"), "p.toml is empty");
}

TEST_F(Profile, ASlipIsQuotedWithItsOwnRemedy) {
    EXPECT_THAT(error_of("\nmax_blocks = 0,5"), HasSubstr("p.toml:2: not valid TOML: max_blocks = 0,5 ("));
    EXPECT_THAT(error_of(R"(env = "A=C:\Users")"), HasSubstr("single quotes"));
    EXPECT_THAT(error_of("env = \u201CA=1\u201D"), HasSubstr("straight quotes"));
    EXPECT_THAT(error_of("ts = 1\nts = 2"), HasSubstr("each key once"));
    EXPECT_THAT(error_of("ts = [\n1,\n[2]]"), HasSubstr("p.toml:3: ts: expected text"));
}

TEST_F(Profile, AKeyBelowATableIsNotTakenForAVariable) {
    EXPECT_THAT(error_of("[env]\nA = 1\n\nmax_blocks = 3"),
                HasSubstr("p.toml:4: max_blocks stands below [env]"));
    read("[env]\nMAX_BLOCKS = 3");
    EXPECT_THAT(variables, ElementsAre("MAX_BLOCKS=3"));
}

TEST_F(Profile, NestingIsLimited) {
    std::string key = "a";
    for (int part = 0; part < 10'000; ++part) {
        key += ".a";
    }
    EXPECT_THAT(error_of(key + " = 1"), HasSubstr("unknown key 'a'"));
    EXPECT_EQ(error_of(key + ".a = 1"), "p.toml has over 10000 dots, which is the limit");
    EXPECT_THAT(error_of("env = " + std::string(100'000, '[')), HasSubstr("p.toml:1: not valid TOML"));
}

TEST(Values, TimesHaveUnits) {
    EXPECT_EQ(parse_seconds("90"), 90);
    EXPECT_EQ(parse_seconds("10m"), 600);
    EXPECT_EQ(parse_seconds("1h 30 min"), 5400);
    EXPECT_EQ(parse_seconds("1,5s"), 1.5);
    for (const char* wrong : {"", "0", "-1s", "m", "10x", "1m30", "nan"}) {
        EXPECT_THROW(parse_seconds(wrong), Error) << wrong;
    }
}

TEST(Values, ADecimalCommaIsReadUnlessItCouldMarkThousands) {
    EXPECT_EQ(parse_percent("0,125 %"), 0.125);
    EXPECT_EQ(parse_number("2,5"), 2.5);
    EXPECT_THROW(parse_number("1,024"), Error);
    EXPECT_THROW(parse_percent("inf"), Error);
    EXPECT_THROW(parse_integer("12abc", 0), Error);
}

} // namespace
} // namespace fuselab::bench
