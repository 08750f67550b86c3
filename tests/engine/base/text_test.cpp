#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <gmock/gmock.h>

namespace fuselab {
namespace {

using testing::ElementsAre;

TEST(Strings, EmptyPiecesAreKept) {
    EXPECT_THAT(split("a, b,, ", ", "), ElementsAre("a", "b,", ""));
    EXPECT_THAT(items_of(" a /\t/b\r\n", '/'), ElementsAre("a", "", "b"));
    EXPECT_THAT(items_of("", '/'), ElementsAre(""));
}

TEST(Strings, CaseChangesOnlyAsciiLetters) {
    EXPECT_EQ(lower_case("@AZ[É"), "@az[É");
    EXPECT_EQ(upper_case("`az{é"), "`AZ{é");
}

TEST(Strings, AReplacementIsNotSearchedAgain) {
    EXPECT_EQ(replaced("aaa", "a", "aa"), "aaaaaa");
    EXPECT_EQ(replaced("aabb", "ab", ""), "ab");
}

TEST(Strings, LastLinesEndWithoutANewline) {
    EXPECT_EQ(last_lines("a\nb\nc\n", 2), "b\nc");
    EXPECT_EQ(last_lines("a", 5), "a");
    EXPECT_EQ(last_lines("\n", 5), "");
}

TEST(Numbers, AreTakenWholeOrNotAtAll) {
    std::string_view text = "1.5GiB";
    EXPECT_EQ(take_number<double>(text), 1.5);
    EXPECT_EQ(take_number<double>(text), std::nullopt);
    EXPECT_EQ(text, "GiB");
    EXPECT_EQ(leading_number<int>("-12 kB"), -12);
    for (const char* other : {"", "12 kB", " 12", "+12", "4294967296"}) {
        EXPECT_EQ(as_number<int>(other), std::nullopt) << other;
    }
}

} // namespace
} // namespace fuselab
