#include "engine/base/error.hpp"
#include "engine/plan/split.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

namespace fuselab::engine {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(Split, CutsInProportionAndLeavesOutWhatRoundsToNothing) {
    const std::vector<double> shares = parse_shares("1/1/1/0.05");
    EXPECT_THAT(apportion(32, 1, shares), ElementsAre(FieldsAre(0, 0, 10), FieldsAre(1, 10, 11),
                                                      FieldsAre(2, 21, 10), FieldsAre(3, 31, 1)));
    EXPECT_THAT(apportion(8, 1, shares),
                ElementsAre(FieldsAre(0, 0, 3), FieldsAre(1, 3, 2), FieldsAre(2, 5, 3)));
    EXPECT_THAT(apportion(600, 256, std::vector{0.0, 2.0, 1.0}),
                ElementsAre(FieldsAre(1, 0, 512), FieldsAre(2, 512, 88)));
}

TEST(Split, PortionsCoverEverythingWithinAGranuleOfEachShare) {
    std::minstd_rand random(1);
    for (int round = 0; round < 500; ++round) {
        const auto granule = static_cast<std::int64_t>(1 + random() % 8);
        const std::int64_t total = granule * static_cast<std::int64_t>(1 + random() % 40);
        std::vector<double> shares(1 + random() % 5);
        for (double& share : shares) {
            share = static_cast<double>(random() % 4) / 3;
        }
        shares[random() % shares.size()] += 0.01;
        const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
        std::int64_t next = 0;
        for (const Portion& portion : apportion(total, granule, shares)) {
            ASSERT_EQ(portion.first, next);
            ASSERT_EQ(portion.first % granule, 0);
            ASSERT_GT(shares[portion.device], 0);
            ASSERT_NEAR(portion.count, shares[portion.device] / sum * total, granule + 1e-9);
            next += portion.count;
        }
        ASSERT_EQ(next, total);
    }
}

TEST(Split, GivesEachDeviceAShare) {
    EXPECT_THAT(shares_of({}, 2), ElementsAre(1, 1));
    EXPECT_THAT(shares_of({.shares = {3, 1}}, 3), ElementsAre(3, 1, 0));
    EXPECT_THAT(shares_of({.shares = {3, 0}}, 1), ElementsAre(3));
    EXPECT_THAT(shares_of({SplitMode::none, {1, 1}}, 2), ElementsAre(1, 0));
}

TEST(Split, ReadsSharesAsPeopleWriteThem) {
    EXPECT_THAT(parse_shares(" 3 / .5 "), ElementsAre(3, 0.5));
}

TEST(Split, RefusesWhatIsNoSplit) {
    for (const char* text : {"", "1,1", "1//1", "1/x", "1/"}) {
        EXPECT_THROW(parse_shares(text), Error) << text;
    }
    for (const char* text : {"0/0", "1/-1", "1/nan", "inf/1", "1/1/1"}) {
        EXPECT_THROW(shares_of({.shares = parse_shares(text)}, 2), Error) << text;
    }
    EXPECT_THAT([] { parse_split_mode("row"); }, testing::ThrowsMessage<Error>(testing::HasSubstr("tensor")));
}

} // namespace
} // namespace fuselab::engine
