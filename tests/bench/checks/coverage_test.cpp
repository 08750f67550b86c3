// What a report says was not covered follows from the checks that ran.
#include "bench/report/checks.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::Contains;
using testing::ElementsAre;

Check passed_check(const std::string& name, const std::map<std::string, std::int64_t>& figures) {
    return {.kind = named<CheckKind>(name, "check"),
            .cell = 1,
            .status = CheckStatus::passed,
            .figures = {figures.begin(), figures.end()}};
}

Cell cell(int id, const std::string& model) {
    Cell made;
    made.id = id;
    made.model = model;
    return made;
}

Run run_with(std::vector<Check> checks) {
    Run run;
    run.cells = {cell(1, "model"), cell(2, "model")};
    run.checks = std::move(checks);
    return run;
}

TEST(NotCovered, WithoutChecksNothingIsCovered) {
    const auto everything =
        ElementsAre("tokens", "logits", "long context", "several slots", "speculation", "operator tests");
    EXPECT_THAT(not_covered(run_with({})), everything);
    EXPECT_THAT(not_covered(run_with({{.kind = CheckKind::tokens, .cell = 1, .status = CheckStatus::flaky},
                                      {.kind = CheckKind::logits, .cell = 1}})),
                everything);
}

TEST(NotCovered, SaysHowFarTheChecksLooked) {
    bench::Run run = run_with({passed_check("tokens", {{"tokens", 128}, {"positions", 160}}),
                               passed_check("logits", {{"positions", 512}}),
                               passed_check("server", {{"slots", 4}, {"patch_drafted", 9}}),
                               passed_check("ops", {{"cases", 3}})});
    EXPECT_THAT(not_covered(run),
                ElementsAre("generation past 128 tokens", "long context (past 512 positions)"));

    run.checks.back().figures["filter"] = std::string("ADD");
    run.cells.push_back(cell(3, "another"));
    EXPECT_THAT(not_covered(run),
                testing::AllOf(Contains("operator tests other than ADD"), Contains("logits of cell 3")));
}

TEST(NotCovered, NamesKernelsThatNoCheckEntered) {
    bench::Run run = run_with({passed_check("logits", {}), passed_check("ops", {})});
    run.checks.front().figures[figure::kernels_left_out.key] = std::string("fused_a\nfused_b");
    run.checks.back().figures[figure::launches_counted.key] = false;
    EXPECT_THAT(not_covered(run),
                testing::AllOf(Contains("fused_a and 1 more kernels in the comparison by layers"),
                               Contains("whether the patch's kernels ran in the operator tests")));
}

TEST(VerdictOfChecks, UncheckedIsNeverAPass) {
    const auto verdict_with = [](CheckStatus status, const Properties& figures) {
        bench::Run run =
            run_with({passed_check("tokens", {}),
                      {.kind = CheckKind::logits, .cell = 1, .status = status, .figures = figures}});
        run.timing_asked = false;
        run.cells.front().checked = true;
        return verdict_of(run);
    };
    const Properties required{{figure::required.key, true}};
    EXPECT_EQ(verdict_with(CheckStatus::not_run, {}), Verdict::passed);
    EXPECT_EQ(verdict_with(CheckStatus::not_run, required), Verdict::not_measured);
    EXPECT_EQ(verdict_with(CheckStatus::preexisting, required), Verdict::not_measured);
    EXPECT_EQ(verdict_with(CheckStatus::failed, required), Verdict::wrong);
    EXPECT_EQ(verdict_with(CheckStatus::failed, {{figure::unanswered.key, true}}), Verdict::broken);
}

} // namespace
} // namespace fuselab::bench
