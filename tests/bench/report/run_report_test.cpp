#include "bench/core/shell_words.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"
#include "bench/system/command.hpp"
#include "tests/bench/store/sample_run.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string screen_of(const Run& run) {
    return to_terminal(run_document(run, Detail::screen), Colour::off);
}

TEST(RunReport, OneScreenSaysWhetherItFiredHowMuchFasterAndHowSure) {
    const std::string screen = screen_of(sample_run());
    EXPECT_THAT(screen, StartsWith("Verdict: faster  2 cells: 1 failed, 1 faster\n"));
    EXPECT_THAT(screen,
                ContainsRegex("tg128 +256.0 +320.0 +\\+25.00% +\\+24.25 to \\+25.75 +2 +66 → 66 +faster"));
    EXPECT_THAT(screen, ContainsRegex("pp512 +out of memory \\(both\\)"));
    EXPECT_THAT(screen, ContainsRegex("add_norm +0 → 64 +\\+64\n +norm<1\\|2> +65 → 1 +-64\n\n"));
    EXPECT_THAT(screen, HasSubstr("OFF: 1 → (unset)"));
    EXPECT_THAT(screen, HasSubstr("commit: aaa → bbb"));
    EXPECT_THAT(screen, HasSubstr("loaded files: libggml.so"));
    EXPECT_THAT(screen, HasSubstr("total +24.50% (unbounded); stalls 1 base, 2 patch"));
    EXPECT_THAT(screen, Not(HasSubstr("\x1b")));
}

TEST(RunReport, KernelTimesShowWhyFewerLaunchesCanBeSlower) {
    auto run = sample_run();
    Both<Census>& census = *run.cells.front().census;
    census.base.times = {{"norm<1|2>", 3'200'000}, {"same", 640'000}};
    census.patch.times = {{"add_norm", 6'400'000}, {"norm<1|2>", 64'000}, {"same", 650'000}};
    EXPECT_THAT(screen_of(run),
                ContainsRegex("add_norm +0 → 64 +\\+64 +0 → 200\n +norm<1\\|2> +65 → 1 +-64 +100 → 2\n"
                              " +all kernels +66 → 66 +120 → 222\n"));
    census.patch.times["same"] = 960'000;
    EXPECT_THAT(screen_of(run), ContainsRegex("same +1 → 1 +20 → 30\n"));
    EXPECT_EQ(run_json(run)["cells"][0]["launches"]["nanoseconds"]["patch"]["same"], 960'000);
}

TEST(RunReport, TheWorstOfManyPassedChecksSpeaksForThem) {
    auto run = sample_run();
    const auto passed = [](int cell, double error, const char* summary) {
        return Check{
            .kind = CheckKind::logits,
            .cell = cell,
            .status = CheckStatus::passed,
            .summary = summary,
            .figures = {{figure::bit_identical.key, error == 0}, {figure::largest_row_error.key, error}}};
    };
    run.checks.assign(9, passed(1, 0, "bit-identical"));
    EXPECT_THAT(screen_of(run), ContainsRegex("logits +9 cells +passed +bit-identical\n"));
    run.checks[3] = passed(1, 0.01, "a little off");
    run.checks[5] = passed(2, 0.04, "further off");
    EXPECT_THAT(screen_of(run), ContainsRegex("logits +9 cells +passed +cell 2: further off\n"));
}

TEST(RunReport, WidthsAreThoseOfATerminal) {
    EXPECT_EQ(display_width("\u6A21\u578B-e\u0301\xFF"), 7);
    EXPECT_EQ(shortened("abcdefghijkl", 9), "abcde…jkl");
    for (std::size_t width = 1; width < 12; ++width) {
        EXPECT_LE(display_width(shortened("\u6A21\u578B\u6A21\u578B\u6A21\u578B", width)), width);
    }
}

TEST(RunReport, NamesStayTextInMarkdown) {
    const std::string page = to_markdown(run_document(sample_run(), Detail::full));
    EXPECT_THAT(page, HasSubstr("| `norm<1\\|2>` |"));
    EXPECT_THAT(page, HasSubstr("`` git:a`b|c ``"));
    EXPECT_THAT(page, HasSubstr("````\n```\nCUDA error: out of memory\n````"));
    EXPECT_THAT(page, Not(HasSubstr("@everyone")));
    EXPECT_THAT(page, Not(HasSubstr("<b>")));
}

TEST(RunReport, JsonHasWholeCountsAndNullForTheUnknown) {
    const auto json = run_json(sample_run());
    const auto& timed = json["cells"][0];
    EXPECT_EQ(timed["arm"], "git:a`b|c");
    EXPECT_EQ(timed["gpu"], "Test GPU");
    EXPECT_EQ(timed["interval_percent"].dump(), "[24.25,25.75]");
    EXPECT_EQ(timed["launches"]["steps"], 32);
    EXPECT_EQ(timed["launches"]["patch"]["add_norm"], 2048);
    EXPECT_EQ(json["checks"][0]["first_difference"], 7);

    const auto& failed = json["cells"][1];
    EXPECT_EQ(failed["status"], "out_of_memory");
    EXPECT_EQ(failed["failed_arm"], "both");
    for (const char* key :
         {"base", "patch", "change_percent", "interval_percent", "launches", "verdict", "tensor_split"}) {
        EXPECT_TRUE(failed.at(key).is_null()) << key;
    }
}

TEST(RunReport, AnAblationHasARowForEachFusion) {
    auto run = sample_run();
    run.arms = {{"engine:none"}, {"engine:glu"}, {"engine:all,-glu"}, {"engine:all"}};
    run.cells[1] = {.id = 2,
                    .arms = {2, 3},
                    .model = run.cells[0].model,
                    .test = run.cells[0].test,
                    .settings = run.cells[0].settings};
    run.cells[1].why_not_timed = "no launch changes";
    EXPECT_THAT(screen_of(run), ContainsRegex("fusion +tg128 added to none +tg128 removed from all\n"
                                              " +glu +\\+25.00% ±0.75 faster +no launch changes\n"));

    Judgement& judgement = *run.cells[0].judgement;
    judgement.decided_by = Series::total;
    judgement.total = {.change_percent = 25, .interval = Interval{-50, 212.5}};
    EXPECT_THAT(screen_of(run), HasSubstr("+25.00% (-50.00 to +212.5)"));

    run.checks = {{.kind = CheckKind::logits, .cell = 1, .status = CheckStatus::failed}};
    EXPECT_THAT(screen_of(run), ContainsRegex(" glu +wrong "));
}

TEST(RunReport, TheCommandLineSurvivesAShell) {
    const std::vector<std::string> words{"a b", "it's", "$(x)", "", "-m"};
    EXPECT_EQ(shell_line(words), R"('a b' 'it'\''s' '$(x)' '' -m)");
    EXPECT_EQ(split_words(shell_line(words)), words);
}

} // namespace
} // namespace fuselab::bench
