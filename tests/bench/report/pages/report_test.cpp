#include "bench/report/pages/history.hpp"
#include "bench/report/pages/site.hpp"
#include "bench/report/pages/svg.hpp"
#include "bench/report/pages/trend.hpp"
#include "tests/bench/report/pages/stored_runs.hpp"

namespace fuselab::bench {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;
using testing::Not;
using testing::ThrowsMessage;

using Report = StoredRuns;
using History = StoredRuns;
using Views = StoredRuns;

void add_prompt(Run& run, int prompt, double percent) {
    Cell cell = run.cells.front();
    cell.id = static_cast<int>(run.cells.size()) + 1;
    cell.test.prompt = prompt;
    time_cell(cell, 1000, percent);
    run.cells.push_back(cell);
}

TEST_F(Report, HasAPageForEachGpuAndAnIndexAcrossThem) {
    keep(paired_run("NVIDIA H100", 5));
    keep(paired_run("Intel(R) Arc(TM) B580", -2));
    const Site site = build_site({&store, 1}, {});
    EXPECT_THAT(site.files,
                ElementsAre(Key("README.md"), Key("intel-r-arc-tm-b580/README.md"),
                            Key("intel-r-arc-tm-b580/run-2-intervals.svg"),
                            Key("intel-r-arc-tm-b580/run-2-launches.svg"), Key("nvidia-h100/README.md"),
                            Key("nvidia-h100/run-1-intervals.svg"), Key("nvidia-h100/run-1-launches.svg")));
    EXPECT_THAT(
        site.files.at("README.md"),
        AllOf(HasSubstr("| pp512 t/s | pp512 change | tg128 t/s | tg128 change | weights GB/s | verdict |"),
              HasSubstr("[NVIDIA H100](nvidia-h100/README.md)"),
              HasSubstr(
                  "| 300.0 → 315.0 | +5.00% (+4.96 to +5.04) | 1200 → 1260 | **pp512 same; tg128 faster** |"),
              HasSubstr("**pp512 same; tg128 slower**")));
    EXPECT_THAT(site.files.at("nvidia-h100/README.md"),
                AllOf(HasSubstr("`add_norm`"), HasSubstr("<summary>Round by round</summary>"),
                      HasSubstr(std::string(40, 'b')), HasSubstr("Not claimed"),
                      HasSubstr("\nfuselab run --patch git:fuse\n"), Not(HasSubstr("B580"))));
    EXPECT_THAT(site.files.at("nvidia-h100/run-1-launches.svg"),
                AllOf(HasSubstr("355 → 290"), HasSubstr("prefers-color-scheme:dark")));
}

TEST_F(Report, PlotsTheRatioAgainstThePromptWhereThreeSizesWereTimed) {
    bench::Run run = paired_run("NVIDIA H100", 5);
    for (const auto& [prompt, percent] : {std::pair(8, 150.0), std::pair(64, -25.0)}) {
        add_prompt(run, prompt, percent);
        keep(run);
    }
    const Site site = build_site({&store, 1}, {.runs = {1, 2}});
    EXPECT_FALSE(site.files.contains("nvidia-h100/run-1-prompts.svg"));
    EXPECT_THAT(site.files.at("nvidia-h100/README.md"), HasSubstr("(run-2-prompts.svg)"));
    // 64 lies halfway between 8 and 512.
    EXPECT_THAT(site.files.at("nvidia-h100/run-2-prompts.svg"),
                AllOf(HasSubstr(">llama-8b.Q4_K_M"), testing::ContainsRegex("x=\"112.0\"[^<]*>2.5×<"),
                      testing::ContainsRegex("x=\"460.0\"[^<]*>0.75×<"),
                      testing::ContainsRegex("x=\"808.0\"[^<]*>512<")));
}

TEST_F(Report, TheIndexHasASectionForEachTitleAndHidesNoVerdictAmongThePrompts) {
    keep(paired_run("H100", 1, "untitled"));
    for (const char* gpu : {"H100", "B580"}) {
        bench::Run run = paired_run(gpu, 5);
        run.title = "Sizes";
        for (const auto& [prompt, percent] : {std::pair(8, 0.0), {64, -25.0}, {4096, 0.0}}) {
            add_prompt(run, prompt, percent);
        }
        keep(run);
    }
    const Site site = build_site({&store, 1}, {});
    EXPECT_THAT(site.files.at("README.md"),
                AllOf(testing::ContainsRegex("## Sizes.*run 3.*run 2.*4 more.*## Other runs.*git:untitled"),
                      HasSubstr("pp512 same"), HasSubstr("pp64 slower"), Not(HasSubstr("pp8")),
                      Not(HasSubstr("pp4096"))));
    EXPECT_THAT(site.files.at("h100/README.md"), AllOf(HasSubstr("pp8 same"), HasSubstr("pp4096 same")));
}

TEST_F(Report, AnAblationLeadsWithARowForEachFusion) {
    bench::Run run = paired_run("H100", 5);
    run.arms = {{"engine:none"}, {"engine:glu"}, {"engine:all,-glu"}, {"engine:all"}};
    run.cells[0].test = run.cells[1].test;
    run.cells[0].arms = {2, 3};
    keep(run);
    for (const char* page : {"README.md", "h100/README.md"}) {
        EXPECT_THAT(
            build_site({&store, 1}, {}).files.at(page),
            AllOf(testing::ContainsRegex("\\| `glu` \\| [^|]*same[^|]* \\| [^|]*\\+5.00% ±0.04 faster"),
                  Not(HasSubstr("tg128 change"))));
    }
    run.finished = false;
    keep(run);
    EXPECT_THAT(build_site({&store, 1}, {.runs = {2}}).files.at("README.md"), HasSubstr("run not finished"));
}

TEST_F(Report, LeadsWithTheNewestRunOfAnyGpu) {
    for (const auto& [gpu, title, started] : {std::tuple{"A GPU", "oldest", "2026-03-01T10:00:00Z"},
                                              {"B GPU", "middle", "2026-03-02T10:00:00Z"},
                                              {"A GPU", "newest", "2026-03-03T10:00:00Z"}}) {
        bench::Run run = paired_run(gpu, 5, title);
        run.title = title;
        run.started = started;
        keep(run);
    }
    EXPECT_THAT(build_site({&store, 1}, {}).files.at("README.md"),
                testing::ContainsRegex("## newest.*## middle.*## oldest"));
}

TEST_F(Report, RunsThatOnlyPassedFollowThoseWithAFigureOrAFault) {
    for (const std::string title : {"timed", "failing", "passing"}) {
        bench::Run run = paired_run("H100", 5, title);
        run.title = title;
        run.timing_asked = title == "timed";
        run.cells.front().checked = true;
        run.checks = {{.cell = 1, .status = title == "failing" ? CheckStatus::failed : CheckStatus::passed}};
        keep(run);
    }
    EXPECT_THAT(build_site({&store, 1}, {}).files.at("README.md"),
                testing::ContainsRegex("## failing.*## timed.*## passing"));
}

TEST_F(Report, KeepsACardShownAsSeveralDevicesOnItsOwnPage) {
    keep(paired_run("NVIDIA H100", 5));
    keep(paired_run("NVIDIA H100 (physical device 0, virtual device 0)", 5, "split"));
    const Site site = build_site({&store, 1}, {});
    ASSERT_EQ(site.pages.size(), 1);
    EXPECT_EQ(site.pages.front().gpu, "NVIDIA H100");
    EXPECT_THAT(site.pages.front().runs, ElementsAre(2, 1));
}

TEST_F(Report, GivesEachSplitARowAndAFailedCellNoFigure) {
    bench::Run run = paired_run("H100", 5);
    for (Cell cell : std::vector(run.cells)) {
        cell.id += 2;
        cell.settings["devices"] = std::string("CUDA0/CUDA1");
        cell.settings["tensor_split"] = std::string("3/1");
        fail_cell(cell);
        run.cells.push_back(cell);
    }
    keep(run);
    const Site site = build_site({&store, 1}, {});
    ASSERT_EQ(site.pages.size(), 1);
    EXPECT_THAT(site.files.at("h100/README.md"),
                AllOf(HasSubstr("| CUDA0 | 10000 → 10000 |"), HasSubstr("cudaMalloc failed"),
                      HasSubstr("| CUDA0/CUDA1 layer 3/1 |  |  |  |  |  | **pp512 out of memory (patch); "
                                "tg128 out of memory (patch)** |")));
}

TEST_F(Report, SaysPassedOnlyOfCellsThatWereChecked) {
    bench::Run run = paired_run("H100", 5);
    run.timing_asked = false;
    for (const bool checked : {true, false}) {
        for (Cell& cell : run.cells) {
            cell.blocks.clear();
            cell.judgement.reset();
            cell.checked = checked;
        }
        const Site site = build_site({&store, 1}, {.runs = {keep(run)}});
        EXPECT_THAT(site.files.at("README.md"),
                    HasSubstr(checked ? "| passed, not timed |" : "| pp512 not timed;"));
    }
}

TEST_F(Report, GivesAWrongPatchNoSpeedVerdict) {
    bench::Run run = paired_run("H100", 5);
    run.checks = {{.kind = CheckKind::logits, .cell = 1, .status = CheckStatus::failed}};
    keep(run);
    EXPECT_THAT(build_site({&store, 1}, {}).files.at("README.md"),
                AllOf(HasSubstr("**wrong: the logits check fails**"), Not(HasSubstr("tg128 faster"))));
}

TEST_F(Report, ShowsTheLatestFinishedRunOfAComparisonAndPlotsTheOthers) {
    keep(paired_run("H100", 1));
    bench::Run rebased = paired_run("H100", 2);
    rebased.arms[0] = {.text = "git:ccccccc", .facts = {{"commit", std::string(40, 'c')}}};
    keep(rebased);
    keep(paired_run("H100", 3, "other"));
    bench::Run cut_short = paired_run("H100", 4);
    cut_short.finished = false;
    keep(cut_short);
    const Site site = build_site({&store, 1}, {});
    EXPECT_THAT(site.pages.at(0).runs, ElementsAre(3, 2));
    EXPECT_TRUE(site.files.contains("h100/history.svg"));
    EXPECT_THAT(build_site({&store, 1}, {.runs = {1, 4}}).pages.at(0).runs, ElementsAre(1, 4));
    EXPECT_THAT([&] { build_site({&store, 1}, {.runs = {9}}); }, ThrowsMessage<Error>(HasSubstr("no run 9")));
}

TEST_F(Report, KeepsNamesFromOutsideAsText) {
    bench::Run run = paired_run("../<b>GPU|", 5, "a|b`c");
    run.title = "@everyone <script> [x](y)";
    run.cells[1].census->patch.launches["k<1|2, `x`>&"] = 900;
    keep(run);
    const Site site = build_site({&store, 1}, {});
    EXPECT_THAT(site.files.at("b-gpu/README.md"),
                AllOf(HasSubstr("`` k<1\\|2, `x`>& ``"), Not(HasSubstr("@everyone")),
                      Not(HasSubstr("<script>")), Not(HasSubstr("[x](y)")), Not(HasSubstr("<b>"))));
    EXPECT_THAT(site.files.at("b-gpu/run-1-launches.svg"), HasSubstr(">k&#60;1|2, `x`&#62;&#38;<"));
}

TEST_F(Report, ReplacesOnlyItsOwnFiles) {
    keep(paired_run("H100", 1));
    const std::filesystem::path out = folder.path() / "results";
    write_site(build_site({&store, 1}, {}), out);
    write_file(out / "h100/versus.json", "{}");
    keep(paired_run("H100", 2));
    write_site(build_site({&store, 1}, {}), out);
    EXPECT_FALSE(exists(out / "h100/run-1-intervals.svg"));
    EXPECT_TRUE(exists(out / "h100/run-2-intervals.svg"));
    EXPECT_TRUE(exists(out / "h100/versus.json"));

    write_file(out / "README.md", "my notes");
    EXPECT_THAT([&] { write_site(build_site({&store, 1}, {}), out); },
                ThrowsMessage<Error>(HasSubstr("was not written by fuselab")));
    EXPECT_EQ(read_file(out / "README.md"), "my notes");
}

TEST(Scale, HasRoundTicksAroundItsRange) {
    EXPECT_THAT(svg::Scale(-0.5, 6.3, 0, 100, 6).ticks(), ElementsAre(-2, 0, 2, 4, 6, 8));
    EXPECT_EQ(svg::Scale(-0.5, 6.3, 0, 100, 6)(0), 20);
    EXPECT_EQ(svg::Scale(0, 0, 0, 100, 6)(0), 0);
}

TEST_F(History, FiltersRunsAndOrdersThemByTime) {
    keep(paired_run("NVIDIA H100", 5));
    keep(paired_run("NVIDIA H200", -2, "fuse-more"));
    bench::Run merged_later = paired_run("NVIDIA H100", 1, "it's 100%");
    merged_later.started = "2026-01-01T00:00:00Z";
    keep(merged_later);
    const auto found = [&](const ResultFilter& filter) {
        return ids_of(find_runs(store.database(), filter));
    };
    EXPECT_THAT(found({}), ElementsAre(2, 1, 3));
    EXPECT_THAT(found({.gpu = "h100"}), ElementsAre(1, 3));
    EXPECT_THAT(found({.arm = "'s 100%"}), ElementsAre(3));
    EXPECT_THAT(found({.arm = "BBBB", .since = "2026-03-02"}), ElementsAre(2));
    EXPECT_THAT(found({.verdict = Verdict::slower}), ElementsAre(2));
    EXPECT_THAT(found({.branch = "fuse"}), ElementsAre(1));
    EXPECT_THAT(to_terminal(run_list(results({.gpu = "h200", .test = "tg"})), Colour::off),
                HasSubstr("git:fuse-more  tg128 -2.00%  slower"));
}

TEST_F(History, ShowsABranchsTrendOldestFirst) {
    for (const double percent : {0.0, 3.0, 7.0}) {
        keep(paired_run("H100", percent));
    }
    const std::string text = to_terminal(trend_tables(results({.branch = "fuse"})), Colour::off);
    EXPECT_THAT(text, AllOf(HasSubstr("▁▄█"), HasSubstr("▅▅▅")));
    EXPECT_LT(text.find("300.0 → 309.0"), text.find("300.0 → 321.0"));
}

TEST_F(Views, AnswerTheDocumentedQueries) {
    bench::Run run = paired_run("H100", 5);
    run.checks = {{.kind = CheckKind::tokens, .cell = 1, .status = CheckStatus::passed}};
    keep(run);
    Database& database = store.database();
    EXPECT_EQ(database.integer(
                  "SELECT round(patch) FROM results WHERE gpu = 'H100' AND test = 'tg128' AND rounds = 6"),
              315);
    EXPECT_EQ(database.integer("SELECT round(sum(work) / sum(base_seconds)) FROM rounds WHERE cell = 2"),
              300);
    EXPECT_EQ(database.integer("SELECT count(*) FROM kernel_changes"), 3);
    EXPECT_EQ(
        database.integer("SELECT patch_per_step - base_per_step FROM kernel_changes WHERE kernel = 'add'"),
        -65);
    EXPECT_EQ(database.integer("SELECT count(*) FROM check_results WHERE gpu = 'H100' AND status = 'passed'"),
              1);
}

TEST_F(Views, NameTheProcessorOnlyWhereACellRanOnIt) {
    bench::Run run = paired_run("H100", 5);
    run.cells[0].loaded.base = run.cells[0].loaded.patch = {{"devices", std::string("CPU")}};
    run.cells[1].loaded = {};
    run.cells[1].settings["devices"] = std::string("CUDA7");
    keep(run);
    EXPECT_EQ(results().at(0).gpu, "CPU Epyc");
    EXPECT_EQ(results().at(1).gpu, "Unnamed device of rack");
}

} // namespace
} // namespace fuselab::bench
