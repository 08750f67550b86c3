// The forms that people paste into performance pull requests. The figures in cases/ are partly made up.
#include "bench/core/shell_words.hpp"
#include "bench/import/compare/comparison.hpp"
#include "bench/report/file_comparison.hpp"
#include "bench/report/imported.hpp"
#include "bench/system/files.hpp"
#include "tests/bench/import/fixtures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench::compare {
namespace {

using imported::read_results;
using imported::replaced;
using imported::Results;
using imported::SpeedRow;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

std::string pasted(const std::string& name) {
    return read_file(FUSELAB_CASES "/" + name);
}

Comparison of_texts(const std::string& base, const std::string& patch, const CompareOptions& options = {}) {
    return compare_results({read_results(base), read_results(patch)}, options);
}

/// "tg64 2048 48.08": the test, its depth and its speed.
std::vector<std::string> speeds_of(const Results& results) {
    std::vector<std::string> speeds;
    speeds.reserve(results.speeds.size());
    for (const SpeedRow& row : results.speeds) {
        speeds.push_back(fmt::format("{} {} {:.2f}", row.test, row.work.depth, row.tokens_per_second));
    }
    return speeds;
}

std::vector<std::string> changes_of(const Comparison& comparison) {
    std::vector<std::string> changes;
    changes.reserve(comparison.rows.size());
    for (const ComparedRow& row : comparison.rows) {
        changes.push_back(fmt::format("{:+.2f}", row.estimate.change_percent));
    }
    return changes;
}

TEST(Pasted, SyclListsItsDevicesInsideTheTable) {
    const Results results = read_results(pasted("sycl-table-inside.md"));
    EXPECT_THAT(speeds_of(results), ElementsAre("pp512 0 11.10", "tg128 0 26.38"));
    EXPECT_EQ(results.speeds.at(1).commit, "d62e4aaa");
    EXPECT_THAT(results.warnings, IsEmpty());
}

TEST(Pasted, AMeasuredColumnIsNeverASetting) {
    const std::string before = pasted("benchy-before.md");
    EXPECT_THAT(changes_of(of_texts(before, pasted("benchy-after.md"))), ElementsAre("-15.53", "-18.53"));
    EXPECT_THAT(read_results(before).speeds.at(1).further_results,
                ElementsAre(Pair("peak t/s", "55.72 ± 1.91")));
    const SpeedRow row =
        read_results(
            "| ttft_ms | xyz | test | t/s | power | vs master |\n| 12 | 0.5 | tg8 | 5.50 | 301.5 | +3% |\n")
            .speeds.at(0);
    EXPECT_THAT(row.settings, ElementsAre(Pair("xyz", "0.5")));
}

TEST(Pasted, AnOfferedCommandSurvivesTheShell) {
    const std::string base = "| it's a;b* | test | t/s |\n| 1 | tg8 | 5.50 |\n";
    const std::string patch = replaced(base, "| 1 |", "| 2 |");
    const std::string reason = of_texts(base, patch).unmatched.at(0).reason;
    const std::vector<std::string> words = split_words(reason.substr(reason.find("--ignore")));
    ASSERT_THAT(words, SizeIs(2));
    EXPECT_THAT(of_texts(base, patch, {{words[1]}}).rows, SizeIs(1));
}

TEST(Pasted, RepeatsUnderOneHeaderAreOneStart) {
    const Comparison comparison = of_texts(pasted("repeated-before.md"), pasted("repeated-after.md"));
    ASSERT_THAT(changes_of(comparison), ElementsAre("+2.95"));
    EXPECT_NEAR(comparison.rows[0].pair.base.mean, 272.22, 0.005);
    EXPECT_NEAR(comparison.rows[0].pair.patch.mean, 280.24, 0.005);
    EXPECT_THAT(comparison.rows[0].pair.base.starts, SizeIs(1));
}

TEST(Pasted, ACrashOfThePatchAloneIsBroken) {
    const std::string release = pasted("release.md");
    const std::string crashed = pasted("crashed-after-one-row.md");
    const Comparison comparison = of_texts(release, crashed);
    EXPECT_EQ(comparison.verdict, Verdict::broken);
    EXPECT_THAT(to_terminal(document_of(comparison), Colour::off), HasSubstr("illegal memory access"));
    EXPECT_EQ(of_texts(release, imported::markdown_header + "Killed\n").verdict, Verdict::broken);
    EXPECT_EQ(of_texts(release + crashed, release + crashed, {.parts = {1, 2}}).verdict, Verdict::broken);
    EXPECT_EQ(of_texts(crashed, replaced(release, "3581", "7581")).verdict, Verdict::inconclusive);
}

TEST(Pasted, NoGainStandsBesideASlowBuildOrATestThatMayLose) {
    const std::string base = pasted("release.md");
    const std::string patch = replaced(base, "3581", "7581");
    ASSERT_EQ(of_texts(base, patch).verdict, Verdict::faster);
    for (const char* build : {"asserts enabled", "debug build", "sanitizer enabled"}) {
        const std::string warning = fmt::format("warning: {}, performance may be affected\n", build);
        EXPECT_EQ(of_texts(warning + base, patch).verdict, Verdict::inconclusive);
        EXPECT_EQ(of_texts(patch, warning + base).verdict, Verdict::inconclusive);
        EXPECT_THAT(read_results(warning + base).warnings, ElementsAre(HasSubstr(build)));
    }
    EXPECT_EQ(of_texts(base, patch.substr(0, patch.rfind("| qwen"))).verdict, Verdict::inconclusive);
    EXPECT_EQ(of_texts(base, replaced(patch, "177.66", "172.00")).verdict, Verdict::inconclusive);
}

TEST(Pasted, TimedOperatorsAreCompared) {
    const std::string before = pasted("ops-perf-before.log");
    const Results results = read_results(before);
    ASSERT_THAT(results.benchmarks, SizeIs(3));
    EXPECT_EQ(results.benchmarks[0].real_time, 296.84);
    EXPECT_EQ(results.benchmarks[1].real_time, 363.47);
    EXPECT_DOUBLE_EQ(*results.benchmarks[2].seconds, 0.64e-6);
    EXPECT_THAT(results.warnings, IsEmpty());
    EXPECT_THAT(changes_of(of_texts(before, pasted("ops-perf-after.log"))),
                ElementsAre("+23.63", "-13.46", "+0.00"));
    EXPECT_EQ(read_results(before + before).benchmarks.back().part, 2);
}

TEST(Pasted, AnOperatorCaseThatNewlyFailsIsWrong) {
    const std::string passes = pasted("ops-ok.log");
    const std::string fails = pasted("ops-fail.log");
    const nlohmann::ordered_json printed = json_of(of_texts(passes, fails));
    EXPECT_EQ(printed.at("verdict"), "wrong");
    ASSERT_THAT(printed.at("findings"), SizeIs(2));
    EXPECT_THAT(
        printed.at("findings").at(0).dump(),
        testing::AllOf(HasSubstr("ne=[511,1,1,1]"), HasSubstr("newly fails"), HasSubstr("0.078048014")));
    EXPECT_EQ(of_texts(passes, passes).verdict, Verdict::passed);
    EXPECT_EQ(of_texts(fails, fails).verdict, Verdict::passed);
    EXPECT_EQ(of_texts(passes, replaced(passes, "1): OK", "1): not supported")).verdict, Verdict::wrong);
    EXPECT_EQ(of_texts(passes, passes + "Segmentation fault\n").verdict, Verdict::broken);
    EXPECT_EQ(of_texts(passes, passes.substr(0, passes.rfind("  RMS"))).verdict, Verdict::inconclusive);
}

TEST(Pasted, PerplexitiesAreCompared) {
    const auto log = [](const std::string& value) {
        return fmt::format("[1]4.5000,[2]{0},\nFinal estimate: PPL = {0} +/- 0.06\n", value);
    };
    EXPECT_EQ(of_texts(log("6.000"), log("6.006")).verdict, Verdict::passed);
    EXPECT_EQ(of_texts(log("6.000"), log("6.045")).verdict, Verdict::inconclusive);
    EXPECT_EQ(of_texts(log("6.000"), log("6.100")).verdict, Verdict::wrong);
    EXPECT_EQ(of_texts(log("6.000"), log("5.500")).verdict, Verdict::wrong);
    EXPECT_EQ(of_texts(log("6.000"), "[1]nan,[2]nan,\n").verdict, Verdict::wrong);
    EXPECT_EQ(of_texts(log("6.000"), replaced(log("7.000"), "[2]", "[2]5.0,[3]")).verdict,
              Verdict::inconclusive);
    EXPECT_EQ(of_texts("Mean    KLD: 0.0100 ± 0.001\n", "Mean    KLD: 0.0101 ± 0.001\n").verdict,
              Verdict::passed);
    EXPECT_EQ(of_texts("Mean    KLD: 0.0100 ± 0.001\n", "Mean    KLD: 0.0500 ± 0.001\n").verdict,
              Verdict::wrong);
}

TEST(Pasted, ATableOfTwoBuildsGivesBothAndTheirChanges) {
    const Results results = read_results(pasted("compare-llama-bench.md"));
    EXPECT_THAT(speeds_of(results), ElementsAre("tg128 0 102.93", "tg128 0 119.86", "tg128 0 153.86",
                                                "tg128 0 148.99", "tg128 0 72.42", "tg128 0 62.37",
                                                "tg128@d32768 32768 73.25", "tg128@d32768 32768 74.34"));
    const SpeedRow& row = results.speeds.at(1);
    EXPECT_EQ(row.commit + " " + row.gpu, "my-fusion MI50");
    EXPECT_FALSE(row.deviation);
    EXPECT_THAT(row.settings, ElementsAre(Pair("n_ubatch", "512")));
    EXPECT_THAT(changes_of(compare_results({results, results}, {.parts = parts_within(results, {})})),
                ElementsAre("+16.45", "-3.17", "-13.88", "+1.49"));
}

TEST(Pasted, SweepBenchGivesEachDepth) {
    const Results results = read_results(pasted("sweep-bench.md"));
    EXPECT_THAT(speeds_of(results), ElementsAre("pp2048 0 1239.08", "tg64 0 51.80", "pp2048 2048 1258.31",
                                                "tg64 2048 48.08", "pp2048 4096 1234.31", "tg64 4096 49.94"));
    EXPECT_THAT(results.speeds.at(0).settings, Contains(Pair("n_ubatch", "2048")));
}

TEST(Pasted, BatchedBenchGivesEachNumberOfSequences) {
    const std::string table = pasted("batched-bench.md");
    const Results results = read_results(table);
    EXPECT_THAT(speeds_of(results), ElementsAre("pp512 0 1518.90", "tg32 512 79.04", "pp512 0 1603.62",
                                                "tg32 512 136.37", "pp512 0 1640.90", "tg32 512 224.52"));
    EXPECT_THAT(results.speeds.at(5).settings, Contains(Pair("sequences", "4")));
    const std::string line =
        R"({"n_ubatch": 2048, "pp": 512, "tg": 32, "pl": 2, "n_kv": 1088, "t_pp": 0.639, )"
        R"("speed_pp": 1603.62, "t_tg": 0.4, "speed_tg": 150.007, "t": 1.1, "speed": 982.06})"
        "\n";
    EXPECT_THAT(changes_of(of_texts(table, line)), ElementsAre("+0.00", "+10.00"));
    EXPECT_EQ(read_results(line + line).speeds.back().part, 2);
}

TEST(Pasted, RowsWithNoHeaderKeepTheirOtherColumnsUnknown) {
    const std::string text = pasted("headerless.md");
    const Results results = read_results(text);
    EXPECT_THAT(speeds_of(results), ElementsAre("tg128 0 269.90", "tg128 0 275.67"));
    EXPECT_EQ(speeds_of(read_results(replaced(text, "1.69 |", "1.69 | <- master"))), speeds_of(results));
    EXPECT_THAT(read_results(text + "| m | tg8 | 1.5 ± 0.1 | 2.5 ± 0.1 |\n").warnings,
                Contains(HasSubstr("line 6: a table")));
    EXPECT_EQ(results.speeds.at(0).model.type, "");
    EXPECT_THAT(results.speeds.at(0).settings, IsEmpty());
    EXPECT_THAT(changes_of(of_texts(text, text, {.parts = parts_within(results, {})})), ElementsAre("+2.14"));
    EXPECT_THAT(of_texts(text, replaced(text, "7B", "13B"), {.parts = {1, 2}}).rows, IsEmpty());
}

TEST(Pasted, ATableIsNeverDroppedInSilence) {
    const std::string other = "| model | pp | tg |\n|---|---|---|\n| a | 1.5 | 2.5 |\n\n";
    for (const std::string& text :
         {other + imported::markdown, imported::markdown + other, imported::json + other}) {
        const Results results = read_results(text);
        EXPECT_THAT(results.speeds, SizeIs(2));
        EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("a table with other columns")));
    }
}

TEST(Pasted, VulkansTimingsAreSummedOverItsGraphs) {
    const std::string log = pasted("vk-timings.log");
    std::vector<std::int64_t> counts;
    std::ranges::transform(read_results(log).kernels, std::back_inserter(counts),
                           &imported::KernelRow::count);
    EXPECT_THAT(counts, ElementsAre(140910, 184464, 122976, 14091));
    EXPECT_DOUBLE_EQ(*read_results(log).kernels.at(1).seconds, 1.13529);
    EXPECT_THAT(of_texts(log, log + log).launches->patch, Contains(Pair("MULTI_ADD ADD", 2 * 122976)));
}

TEST(Pasted, NcuHasARowForEachLaunchAndMetric) {
    const std::string profile = pasted("ncu.csv");
    const std::string more_metrics =
        replaced(profile, "\"Metric Value\"", "\"Metric Value\",\"Rule Name\",\"Rule Type\"") +
        R"("2","1","llama-bench","host","rms_norm_f32","1","7","","","0","9.0","","Block Size","","1,024",)"
        "\n";
    for (const std::string& text : {profile, more_metrics}) {
        const Results results = read_results(text);
        ASSERT_THAT(results.kernels, SizeIs(2));
        EXPECT_EQ(results.kernels[0].name, "rms_norm_f32");
        EXPECT_EQ(results.kernels[0].count, 2);
        EXPECT_DOUBLE_EQ(*results.kernels[0].seconds, 8.4e-6);
        EXPECT_EQ(results.kernels[1].count, 1);
        EXPECT_DOUBLE_EQ(*results.kernels[1].seconds, 12.5e-6);
    }
}

TEST(Pasted, TimingLinesAreReadUnlessTheyEndAnotherProgramsLog) {
    const std::string log = pasted("server-timings.log");
    const Results results = read_results(log);
    EXPECT_THAT(speeds_of(results), ElementsAre("pp65552 0 550.22", "tg128 65552 6.36"));
    EXPECT_FALSE(results.speeds.at(1).deviation);
    EXPECT_THAT(read_results(pasted("batched-bench.md") + log).speeds, SizeIs(6));
}

} // namespace
} // namespace fuselab::bench::compare
