#include "bench/import/compare/comparison.hpp"
#include "bench/report/file_comparison.hpp"
#include "bench/report/imported.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/import/fixtures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>
#include <random>

namespace fuselab::bench::compare {
namespace {

using imported::csv;
using imported::json;
using imported::markdown;
using imported::replaced;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using testing::ThrowsMessage;

Comparison compared(const std::string& base, const std::string& patch, const CompareOptions& options = {}) {
    return compare_results({imported::read_results(base), imported::read_results(patch)}, options);
}

/// One llama-bench record with these repetitions, each multiplied by `factor`.
std::string record_of(std::vector<double> samples, double factor = 1, std::string_view backend = "CUDA") {
    std::ranges::transform(samples, samples.begin(), [&](double sample) { return sample * factor; });
    const auto count = static_cast<double>(samples.size());
    const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
    const double squares = std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
    return fmt::format(
        R"({{"backends": "{}", "n_prompt": 512, "n_gen": 0, "avg_ts": {}, "stddev_ts": {}, "samples_ts": {}}})",
        backend, mean, std::sqrt((squares - count * mean * mean) / (count - 1)), samples);
}

void expect_unmatched(const Comparison& comparison, const std::string& reason) {
    EXPECT_EQ(comparison.verdict, Verdict::not_measured);
    EXPECT_THAT(comparison.rows, IsEmpty());
    EXPECT_THAT(comparison.unmatched,
                testing::AllOf(testing::Not(IsEmpty()), Each(Field(&Unmatched::reason, HasSubstr(reason)))));
}

TEST(Compare, AClearChangeGetsAVerdictAndTheCaveat) {
    const Comparison comparison = compared(markdown, replaced(markdown, "64.50", "70.95"));
    EXPECT_EQ(comparison.verdict, Verdict::faster);
    ASSERT_THAT(comparison.rows, SizeIs(2));
    EXPECT_EQ(comparison.rows[0].verdict, Verdict::inconclusive);
    EXPECT_NEAR(comparison.rows[1].estimate.change_percent, 10, 1e-9);
    EXPECT_THAT(to_terminal(document_of(comparison), Colour::off),
                HasSubstr("unpaired, which is weaker evidence"));
    EXPECT_EQ(json_of(comparison).at("paired"), false);
    EXPECT_EQ(compared(markdown, replaced(markdown, "64.50", "60.00")).verdict, Verdict::slower);
}

TEST(Compare, OneStartOnAGpuGetsWelchsIntervalForOneRepetitionAndTheAllowance) {
    // Each side has a deviation of 1%, and t(0.975, 4) is 2.776445.
    const Interval interval =
        *compared(record_of({99, 100, 101}), record_of({99, 100, 101}, 1.1)).rows.at(0).estimate.interval;
    const double reach = std::exp(2.776445 * std::sqrt(2.0) / 100) * 1.04;
    EXPECT_NEAR(interval.low_percent, 100 * (1.1 / reach - 1), 1e-4);
    EXPECT_NEAR(interval.high_percent, 100 * (1.1 * reach - 1), 1e-4);
}

TEST(Compare, OneStartThatUsedTheCpuGivesNoInterval) {
    for (const std::string& base :
         {replaced(markdown, "CUDA", "CPU"), replaced(markdown, "| 99 |", "| 10 |"),
          replaced(markdown, "| fa |", "| ncmoe |"), replaced(markdown, "CUDA", "")}) {
        const Comparison comparison = compared(base, replaced(base, "64.50", "32.25"));
        EXPECT_EQ(comparison.verdict, Verdict::inconclusive);
        EXPECT_FALSE(comparison.rows.at(1).estimate.interval);
        EXPECT_THAT(to_terminal(document_of(comparison), Colour::off), HasSubstr("needs 4 starts"));
    }
}

/// Of 200 comparisons on a CPU where a neighbour takes 10 to 50% from half of the starts, and holds steady
/// within each.
int decided_on_a_busy_cpu(int starts, double gain) {
    std::mt19937_64 random(starts);
    const auto file = [&](double factor) {
        std::string text;
        for (int start = 0; start < starts; ++start) {
            const double share = random() % 2 == 0 ? 1 : std::uniform_real_distribution(0.5, 0.9)(random);
            text += record_of({99.5, 100, 100.5}, factor * share, "CPU") + "\n";
        }
        return text;
    };
    int decided = 0;
    for (int trial = 0; trial < 200; ++trial) {
        const std::string base = file(1);
        const Comparison comparison = compared(base, file(gain), {.pool = true});
        EXPECT_THAT(comparison.rows, SizeIs(1));
        decided += comparison.verdict == Verdict::inconclusive ? 0 : 1;
    }
    return decided;
}

TEST(Compare, OneBuildOnABusyCpuGetsAtMostOneFalseVerdictInTwenty) {
    for (const int starts : {1, 2, 4, 6}) {
        EXPECT_LE(decided_on_a_busy_cpu(starts, 1), 10) << starts << " starts";
    }
    EXPECT_GE(decided_on_a_busy_cpu(6, 2), 180);
}

TEST(Compare, PartsThatStateOneBuildAreItsStarts) {
    const auto starts = [](double speed, const std::string& build) {
        std::string log;
        for (const double factor : {0.99, 1.0, 1.01, 1.0}) {
            log +=
                replaced(replaced(markdown, "CUDA", "CPU"), "64.50", fmt::to_string(speed * factor)) + build;
        }
        return log;
    };
    const Comparison comparison = compared(starts(60, "build: aa (1)\n"), starts(63, "build: bb (2)\n"));
    EXPECT_EQ(comparison.verdict, Verdict::faster);
    EXPECT_THAT(comparison.rows.at(1).pair.base.starts, SizeIs(4));
    EXPECT_THAT(comparison.warnings, IsEmpty());
    expect_unmatched(compared(starts(60, ""), starts(63, "")), "--pool");
}

TEST(Compare, OneSlowFirstSampleIsNoGain) {
    const Comparison comparison =
        compared(record_of({10, 100, 100.1, 99.9, 100}), record_of({100, 100, 100.1, 99.9, 100}));
    EXPECT_EQ(comparison.verdict, Verdict::inconclusive);
    EXPECT_THAT(comparison.warnings, ElementsAre(HasSubstr("the first repetition (10) stands apart")));
}

TEST(Compare, DriftHidesASmallChange) {
    const std::vector<double> samples = {204.8, 137.9, 154.0, 162.6, 149.2};
    const Comparison comparison = compared(record_of(samples), record_of(samples, 1.03));
    EXPECT_EQ(comparison.verdict, Verdict::inconclusive);
    EXPECT_THAT(comparison.warnings, Contains(HasSubstr("drift")));
}

TEST(Compare, ASpreadOfZeroGivesNoInterval) {
    const Comparison comparison = compared(markdown, replaced(markdown, "64.50 ± 0.25", "90.00 ± 0.00"));
    EXPECT_FALSE(comparison.rows.at(1).estimate.interval);
    EXPECT_EQ(comparison.verdict, Verdict::inconclusive);
}

TEST(Compare, FormsAndYearsMixAndAnAbsentFieldIsUnknown) {
    const std::string old =
        replaced(replaced(replaced(markdown, "1B ", "1B mostly "), "pp512", "pp 512"), "fa", "mmq");
    const Comparison comparison = compared(old, json);
    EXPECT_THAT(comparison.rows, SizeIs(2));
    EXPECT_THAT(comparison.warnings, Contains(HasSubstr("only the patch file states flash_attn")));
    EXPECT_THAT(compared(csv, imported::sql).rows, SizeIs(2));
}

TEST(Compare, DifferentModelsAreNeverPaired) {
    expect_unmatched(compared(markdown, replaced(json, "Q8_0", "Q4_0")), "model: ");
    expect_unmatched(compared(markdown, replaced(markdown, "1.00 GiB", "1.01 GiB")), "model_size");
    expect_unmatched(compared(imported::sql, replaced(imported::sql, "m.gguf", "tuned.gguf")), "model_file");
    EXPECT_THROW(compared(markdown, markdown, {{"model"}}), Error);
}

TEST(Compare, ASettingThatDiffersMustBeNamed) {
    const std::string without = replaced(markdown, "| 1 |", "| 0 |");
    expect_unmatched(compared(without, markdown), "--ignore flash_attn");
    EXPECT_THAT(compared(without, markdown, {{"fa"}}).rows, SizeIs(2));
    EXPECT_THAT(compared(without + markdown, markdown + without).rows, SizeIs(4));
}

TEST(Compare, ARunThatFellBackToTheCpuIsNeverAGpuBaseline) {
    const std::string fallen = "ggml_cuda_init: failed to initialize CUDA: no device\n" + markdown;
    expect_unmatched(compared(fallen, markdown, {{"backend"}}), "GPU failed to start");
}

TEST(Compare, RowsOfSeveralBuildsAreNeverPooled) {
    const std::string log =
        markdown + "build: aa (1)\n" + replaced(markdown, "64.50", "30.00") + "build: bb (2)\n";
    expect_unmatched(compared(log, markdown), "choose with --base-part");
    EXPECT_EQ(compared(log, log, {.parts = {1, 2}}).verdict, Verdict::slower);
    EXPECT_THAT([&] { compared(log, log, {.parts = {1, 3}}); },
                ThrowsMessage<Error>(HasSubstr("that file has 2")));
}

TEST(Compare, ALongSweepIsPairedInAnyOrder) {
    constexpr int rows = 300;
    Both<std::string> files{"test,t/s,n_ubatch\n", "test,t/s,n_ubatch\n"};
    for (int row = 1; row <= rows; ++row) {
        files.base += fmt::format("pp8,{0},{0}\n", row);
        files.patch += fmt::format("pp8,{0},{0}\n", rows + 2 - row);
    }
    const Comparison comparison = compared(files.base, files.patch);
    ASSERT_THAT(comparison.rows, SizeIs(rows - 1));
    for (const auto& row : comparison.rows) {
        EXPECT_EQ(row.estimate.change_percent, 0);
    }
    EXPECT_THAT(comparison.unmatched,
                testing::AllOf(SizeIs(2), Each(Field(&Unmatched::reason, HasSubstr("n_ubatch")))));
}

TEST(Compare, LessTimeIsFaster) {
    const auto benchmark = [](double milliseconds) {
        const char* row =
            R"({{"name": "norm_{0}", "run_name": "norm", "run_type": "aggregate", "aggregate_name": "{0}",
                              "repetitions": 9, "real_time": {1}, "time_unit": "ms"}})";
        return fmt::format(fmt::runtime(row), "mean", milliseconds) +
               fmt::format(fmt::runtime(row), "stddev", 0.01);
    };
    const Comparison comparison = compared(benchmark(5), benchmark(4));
    EXPECT_NEAR(comparison.rows.at(0).estimate.change_percent, 25, 1e-9);
    EXPECT_THAT([&] { compared(benchmark(5), markdown); },
                ThrowsMessage<Error>(HasSubstr("cannot be compared")));
}

TEST(Compare, ProfilesGiveLaunchCountsUnlessOneIsIncomplete) {
    const std::string base = "Instances,Name\n64,void norm<(bool)0>(float*)\n64,add\n";
    const std::string patch = "Instances,Name\n64,void norm<(bool)1>(float*)\n";
    EXPECT_THAT(compared(base, patch).launches->patch, ElementsAre(Pair("norm<true>", 64)));
    const Comparison incomplete = compared(base, "Num Calls,Name\n128,cudaGraphLaunch\n" + patch);
    EXPECT_FALSE(incomplete.launches);
    EXPECT_EQ(incomplete.verdict, Verdict::not_measured);
}

TEST(Import, JsonKeepsFileOrderAndHasNullForTheUnknown) {
    const std::vector<ImportedFile> files = {{"a.md", imported::read_results(markdown)},
                                             {"b.csv", imported::read_results("Instances,Name\n64,add\n")}};
    const nlohmann::ordered_json printed = json_of(files);
    EXPECT_EQ(printed.at("rows").at(1).at("test"), "tg128");
    EXPECT_EQ(printed.at("rows").at(1).at("tokens_per_second"), 64.5);
    EXPECT_TRUE(printed.at("rows").at(1).at("commit").is_null());
    EXPECT_EQ(printed.at("kernels").at(0).at("count"), 64);
    EXPECT_EQ(printed.at("warnings").dump(), "[]");
    EXPECT_THAT(to_markdown(document_of(files)), HasSubstr("2048.25"));
}

} // namespace
} // namespace fuselab::bench::compare
