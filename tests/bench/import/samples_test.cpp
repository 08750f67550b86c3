// Checks the readers against a collection of real result files, which is not part of the project. Its
// INDEX.tsv gives each file's kind, rows, first test and first value.
#include "bench/core/names.hpp"
#include "bench/import/results.hpp"
#include "bench/system/command.hpp"
#include "bench/system/files.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <gmock/gmock.h>

#include <span>
#include <variant>

namespace fuselab::bench::imported {
namespace {

namespace fs = std::filesystem;

struct Reading {
    std::size_t rows = 0;
    std::string first_test = "-";
    std::variant<std::string, double> first_value = "-";
};

Reading reading_of(const Results& results) {
    if (const auto& rows = results.speeds; !rows.empty()) {
        return {rows.size(), rows[0].test, rows[0].tokens_per_second};
    }
    if (const auto& rows = results.benchmarks; !rows.empty()) {
        return {rows.size(), rows[0].name, rows[0].real_time};
    }
    if (const auto& rows = results.kernels; !rows.empty()) {
        return {rows.size(), rows[0].name, static_cast<double>(rows[0].count)};
    }
    if (results.operators) {
        const std::vector<OperatorCase>& rows = results.operators->cases;
        return {rows.size(), rows.at(0).op, std::string(bench::name_of(rows.at(0).status))};
    }
    if (const auto& runs = results.perplexities; !runs.empty()) {
        if (runs[0].failed()) {
            return {runs[0].finished() ? 1U : 0U, "PPL", "nan"};
        }
        return {runs.size(), runs[0].mean_kld ? "Mean KLD" : "PPL",
                runs[0].mean_kld.value_or(*runs[0].perplexity)};
    }
    return {};
}

void expect_as_indexed(const fs::path& folder, const std::vector<std::string_view>& entry) {
    const std::string bytes = read_file(folder / entry.at(0));
    if (contains(entry.at(6), "refuse it")) {
        EXPECT_THROW(read_results(bytes), Error);
        return;
    }
    const Results results = read_results(bytes);
    const Reading reading = reading_of(results);
    EXPECT_THAT(results.kinds, testing::ElementsAre(entry.at(2)));
    EXPECT_EQ(std::to_string(reading.rows), entry.at(3));
    EXPECT_EQ(reading.first_test, entry.at(4));
    if (const double* value = std::get_if<double>(&reading.first_value)) {
        EXPECT_DOUBLE_EQ(*value, std::stod(std::string(entry.at(5))));
    } else {
        EXPECT_EQ(std::get<std::string>(reading.first_value), entry.at(5));
    }
}

TEST(Samples, EachReadsAsItsIndexSays) {
    const fs::path folder =
        environment_value("FUSELAB_SAMPLES").value_or(FUSELAB_SOURCE_DIR "/../shared/samples");
    if (!fs::exists(folder / "INDEX.tsv")) {
        GTEST_SKIP() << "no sample files in " << folder << "; FUSELAB_SAMPLES names another folder";
    }
    const std::string index = read_file(folder / "INDEX.tsv");
    const std::vector<std::string_view> lines = split(trimmed(index), "\n");
    ASSERT_GT(lines.size(), 1U);
    for (const std::string_view line : std::span(lines).subspan(1)) {
        SCOPED_TRACE(line);
        expect_as_indexed(folder, split(line, "\t"));
    }
}

} // namespace
} // namespace fuselab::bench::imported
