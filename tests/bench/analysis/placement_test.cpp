#include "tests/bench/analysis/sketch.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

namespace fuselab::bench::analysis {
namespace {

std::string placed(std::string_view text) {
    return groups_text(Account(sketch(text), {}));
}

TEST(Placement, TellsFusedFromUnfusedThoughTheAddressesAreTheSame) {
    const std::string graph = "x = NONE @1\n w = NONE @9\n n = NORM x @2\n m = MUL n w @2\n";
    EXPECT_EQ(placed(graph + "> k @1 @2 @9"), "n+m:1");
    EXPECT_EQ(placed(graph + "> k @1 @2\n > j @2 @9 @2"), "n:1 m:1");
}

TEST(Placement, GivesANodeThatWorksInPlaceToTheLaunchThatWritesIt) {
    EXPECT_EQ(placed(R"(x = NONE @1
                        c = CONVOLVE x @2
                        s = SILU c @2
                        q = L2 s @3
                        r = L2 s @4
                        > first @1 @2
                        > second @2 @3
                        > second @2 @4)"),
              "c+s:1 q:1 r:1");
}

const std::string in_place_chain = "x = NONE @1\n w = NONE @8\n w2 = NONE @9\n"
                                   "a = ADD x w @2\n s = SOFTPLUS a @2\n m = MUL s w2 @2\n";

TEST(Placement, LetsAKernelsNameDecideWhatAddressesCannot) {
    EXPECT_EQ(placed(in_place_chain + "> binary @1 @8 @2\n > gated<op_softplus> @2 @9 @2"), "a:1 s+m:1");
    EXPECT_EQ(placed(in_place_chain + "> add_softplus @1 @8 @2\n > binary @2 @9 @2"), "a+s:1 m:1");
}

TEST(Placement, SaysWhenTwoReadingsAreAsGood) {
    const Account account(sketch(in_place_chain + "> one @1 @8 @2\n > two @2 @9 @2"),
                          {{{"ADD", "SOFTPLUS"}}});
    EXPECT_EQ(account.nodes_that_are(Basis::uncertain), 3);
    EXPECT_EQ(account.patterns.front().unknown.size(), 1);
    EXPECT_EQ(account.patterns.front().fired, 0);
}

TEST(Placement, LetsAReplayInSeparateBuffersBreakTheTie) {
    Step step = sketch(in_place_chain + "> one @1 @8 @2\n > two @2 @9 @2");
    step.replays = replays_wanted(Account(step, {}));
    ASSERT_EQ(step.replays.size(), 1);
    step.replays[0].fired = true;
    EXPECT_EQ(groups_text(Account(step, {})), "a+s:1 m:1");
    step.replays[0].fired = false;
    EXPECT_EQ(groups_text(Account(step, {})), "a:1 s+m:1");
}

TEST(Placement, KeepsConversionsAndFixUpsWithTheirNode) {
    EXPECT_EQ(placed(R"(x = NONE @1
                        w = NONE @8
                        w2 = NONE @9
                        p = MUL_MAT w x @2
                        q = MUL_MAT w2 p @3
                        > quantize @1 @50
                        > memset @51
                        > product @8 @50 @2 @51
                        > fix_up @2 @51
                        > quantize @2 @50
                        > product @9 @50 @3)"),
              "p:4 q:2");
}

TEST(Placement, FollowsAProductThatIsGivenOnlyATableOfAddresses) {
    EXPECT_EQ(placed(R"(k = NONE @1
                        q = NONE @2
                        p = MUL_MAT k q @3
                        s = SOFT_MAX p @3
                        > fill_table @1 @2 @3 @50
                        > batched_product @50
                        > soft_max @3 @3)"),
              "p:2 s:1");
}

TEST(Placement, ShowsACopyThatLeftNoRecordAsUncertainAndGoesOn) {
    const std::string graph =
        "x = NONE @1\n cache = NONE @7\n a = NEW_OP x @2\n c = CPY a cache @7\n b = SQR a @3\n";
    EXPECT_EQ(placed(graph + "> k @1 @2\n > j @2 @3"), "a:1 c:0? b:1");
    EXPECT_EQ(placed(graph + "> k @1 @2\n > memcpy @2 @7\n > j @2 @3"), "a:1 c:1 b:1");
}

TEST(Placement, FindsAFusionThatReachesOverAnotherNode) {
    EXPECT_EQ(placed(R"(x = NONE @1
                        wq = NONE @8
                        wk = NONE @9
                        q = MUL_MAT wq x @2
                        r = ROPE q @3
                        k = MUL_MAT wk x @4
                        y = ATTEND r k @5
                        > both @8 @9 @1 @2 @4
                        > rope @2 @3
                        > attend @3 @4 @5)"),
              "r:1 q+k:1 y:1");
}

TEST(Placement, AcceptsAProductThatReusesAnEarlierConversion) {
    EXPECT_EQ(placed(R"(x = NONE @1
                        wq = NONE @8
                        wk = NONE @9
                        n = NORM x @2
                        q = MUL_MAT wq n @3
                        k = MUL_MAT wk n @4
                        > norm @1 @2
                        > quantize @2 @50
                        > product @8 @50 @3
                        > product @9 @50 @4)"),
              "n:1 q:2 k:1");
}

TEST(Placement, PassesOverLaunchesThatBelongToNoNode) {
    std::string text = "x = NONE @1\n far = NONE @6\n a = SQR x @2\n b = SQR a @3\n > sqr @1 @2\n";
    for (int stray = 0; stray < 20; ++stray) {
        text += "> foreign @6\n";
    }
    const Account account(sketch(text + "> sqr @2 @3"), {});
    EXPECT_EQ(groups_text(account), "a:1 b:1");
    EXPECT_EQ(account.stray_launches(), 20);
}

TEST(Placement, LeavesACopyBetweenDevicesToNoNode) {
    Step step = sketch("x = NONE @1\n a = SQR x @2\n sent = NONE @5\n b = SQR sent @6\n"
                       "> sqr @1 @2\n > memcpy @2 @5\n > sqr @5 @6");
    step.tensors[2].buffer = step.tensors[3].buffer = "CUDA1";
    const Account account(step, {});
    EXPECT_EQ(groups_text(account), "a:1 b:1");
    EXPECT_EQ(account.stray_launches(), 1);
}

/// A chain of unheard-of ops in three slots, cut into groups at random, with kernels whose names say nothing.
TEST(Placement, IsNeverCertainAndWrongOnRandomChains) {
    std::size_t groups = 0;
    std::size_t certain = 0;
    for (unsigned seed = 0; seed < 10; ++seed) {
        std::mt19937 random(seed);
        std::string graph = "n0 = NONE @1\n";
        std::string launches;
        std::set<std::string> truth;
        unsigned slot = 1;
        for (int node = 1; node < 30;) {
            std::string words = fmt::format("@{}", slot);
            std::string group;
            for (unsigned left = 1 + random() % 3; left > 0; --left, ++node) {
                slot = 1 + random() % 3;
                const bool has_weight = random() % 4 != 0;
                graph +=
                    fmt::format("w{0} = NONE @{1}\n n{0} = OP{2} n{3} {4} @{5}\n", node, 10 + node,
                                random() % 3, node - 1, has_weight ? fmt::format("w{}", node) : "", slot);
                words += has_weight ? fmt::format(" @{}", 10 + node) : "";
                group += fmt::format("n{}{}", node, left > 1 ? "+" : ":1");
            }
            launches += fmt::format("> k{} {} @{}\n", node, words, slot);
            truth.insert(group);
        }
        const std::string found = placed(graph + launches);
        for (const std::string_view group : split(found, " ")) {
            if (!group.ends_with('?')) {
                EXPECT_TRUE(truth.contains(std::string(group))) << "seed " << seed << ": " << group;
                ++certain;
            }
        }
        groups += truth.size();
    }
    EXPECT_GT(certain, groups / 2);
}

} // namespace
} // namespace fuselab::bench::analysis
