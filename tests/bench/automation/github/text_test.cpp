// What is read from GitHub and written to it, with no server.
#include "bench/automation/github/comment.hpp"
#include "bench/automation/github/description.hpp"
#include "bench/automation/github/mirror.hpp"
#include "bench/automation/github/trust.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::github {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Property;

const std::string head(40, 'a');

Section section_of(const std::string& machine, std::size_t rows = 1) {
    Section section{machine, "GPU of " + machine, head, "2026-03-01T09:30:00Z", Verdict::same, false, "same"};
    section.rows = {{{"GPU"}, {"tg128 t/s"}, {"verdict"}},
                    std::vector<std::vector<Text>>(rows, {machine, "300 → 301", "same"})};
    section.details = "Details of " + machine + ".\n";
    return section;
}

TEST(Comment, GivesBackTheSectionsThatWentIntoIt) {
    Section forger = section_of("@team --> <b>");
    const std::string forged = compose_comment({section_of("forged")}, head);
    forger.details = "```\n" + forged + "```\n";
    const std::string body = compose_comment({forger, section_of("desk")}, head);
    const std::vector<Section> sections = sections_in(body);
    ASSERT_EQ(sections.size(), 2);
    EXPECT_EQ(sections[0].machine, forger.machine);
    EXPECT_EQ(compose_comment(sections, head), body);
    EXPECT_EQ(head_in(body), head);
    EXPECT_THAT(body, AllOf(Not(HasSubstr("@team")), Not(HasSubstr("<b>"))));
}

TEST(Comment, JoinsTablesWithOtherColumnsAndLeadsWithTheAlert) {
    Section alert = section_of("rack");
    alert.rows = {{{"GPU"}, {"pp512 t/s"}, {"verdict"}}, {{"rack", "9 → 8", "slower"}}};
    alert.alerts = true;
    alert.summary = "slower";
    EXPECT_THAT(compose_comment({section_of("desk"), alert}, head),
                AllOf(HasSubstr("### fuselab: ALERT, slower"),
                      HasSubstr("| GPU | pp512 t/s | tg128 t/s | verdict |"),
                      HasSubstr("| desk |  | 300 → 301 | same |\n| rack | 9 → 8 |  | slower |")));
}

TEST(Comment, FitsByDroppingDetailsAndThenRowsButNotBadNews) {
    Section wordy = section_of("wordy");
    wordy.details = std::string(70'000, 'x');
    Section tall = section_of("tall", 1500);
    tall.rows.rows.back().back() = {"the bad row", Tone::bad};
    const std::string body = compose_comment({wordy, tall, section_of("desk")}, head);
    EXPECT_LE(body.size(), comment_limit_bytes);
    EXPECT_EQ(sections_in(body).size(), 3);
    EXPECT_THAT(body, AllOf(HasSubstr("**the bad row**"), HasSubstr("more rows do not fit"),
                            HasSubstr("The details do not fit")));
}

TEST(Comment, NeverPutsAStaleSectionInPlaceOfACurrentOne) {
    std::vector sections{section_of("rack")};
    Section stale = section_of("rack");
    stale.head = std::string(40, 'b');
    stale.measured = "2026-03-02T00:00:00Z";
    EXPECT_FALSE(add_section(sections, stale, head));
    EXPECT_TRUE(add_section(sections, stale, stale.head));
    EXPECT_EQ(sections.size(), 1);
}

TEST(Description, AddsExpectationsAndNothingElse) {
    const Claims claims =
        read_claims("fuselab-expect: fires add_rms_norm_f32\r\n"
                    "- `Fuselab-Expect: replaces a=b+c@tg`\n"
                    "<!-- like so:\nfuselab-expect: fires in_a_template\n-->\n"
                    "```\nfuselab-expect: fires in_code\n```\n"
                    "> fuselab-expect: fires quoted\n"
                    "fuselab-expect: --wrap sh\nfuselab-expect: fires\nfuselab-profile: mine.toml\n");
    EXPECT_THAT(claims.expectations, ElementsAre(Property(&Expectation::text, "fires add_rms_norm_f32"),
                                                 Property(&Expectation::text, "replaces a=b+c@tg")));
    EXPECT_THAT(claims.problems,
                ElementsAre(HasSubstr("unknown expectation '--wrap'"), HasSubstr("was not taken")));
}

TEST(Trust, TakesOnlyAWritersStandingWord) {
    const auto approves = [](std::vector<Review> reviews, const std::string& comment = "") {
        return approver(head, reviews, std::vector<Comment>{{1, "writer", comment}},
                        [](const std::string& who) { return who == "writer"; })
            .has_value();
    };
    EXPECT_TRUE(approves({{"writer", "APPROVED", head}, {"writer", "COMMENTED", head}}));
    EXPECT_FALSE(approves({{"writer", "APPROVED", head}, {"writer", "CHANGES_REQUESTED", head}}));
    EXPECT_FALSE(approves({{"writer", "DISMISSED", head}}));
    EXPECT_TRUE(approves({}, approval_line(head) + "\r\n"));
    EXPECT_FALSE(approves({}, approval_line(head.substr(0, 7))));
    EXPECT_FALSE(approves({}, "> " + approval_line(head)));
    EXPECT_FALSE(approves({}, compose_comment({section_of("rack")}, head) + approval_line(head)));
}

TEST(RateLimit, ObeysRetryAfterThenTheResetThenWaitsAMinute) {
    const HttpHeaders spent{{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "1300"}};
    const HttpHeaders plenty{{"x-ratelimit-remaining", "4000"}, {"x-ratelimit-reset", "1300"}};
    HttpHeaders told = spent;
    told["retry-after"] = "7";
    EXPECT_EQ(rate_limit_seconds({403, told}, 1000), 7);
    EXPECT_EQ(rate_limit_seconds({403, spent}, 1000), 301);
    EXPECT_EQ(rate_limit_seconds({429, plenty}, 1000), 60);
    EXPECT_EQ(rate_limit_seconds({403, plenty, "You have exceeded a secondary rate limit"}, 1000), 60);
    EXPECT_EQ(rate_limit_seconds({403, plenty, "Resource not accessible by integration"}, 1000),
              std::nullopt);
    EXPECT_EQ(rate_limit_seconds({200, spent}, 1000), std::nullopt);
}

// Only parsed: nothing is sent to these.
TEST(Token, GoesOnlyToTheApisOwnServiceAndNeverInTheClear) {
    EXPECT_TRUE(shares_token("https://api.hub.invalid", "https://hub.invalid/a/b.git"));
    EXPECT_TRUE(shares_token("https://hub.invalid/api/v3", "https://hub.invalid/a/b.git"));
    EXPECT_FALSE(shares_token("https://hub.invalid/api/v3", "http://hub.invalid/a/b.git"));
    EXPECT_FALSE(shares_token("https://hub.invalid/api/v3", "https://hub.invalid@other.invalid/a/b.git"));
    EXPECT_FALSE(shares_token("https://hub.invalid/api/v3", "/srv/b.git"));
    EXPECT_THROW(Api("http://127.0.0.1.invalid", "token", {}), Error);
}

} // namespace
} // namespace fuselab::bench::github
