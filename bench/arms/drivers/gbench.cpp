#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"
#include "bench/import/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace fuselab::bench {
namespace {

/// A POSIX extended expression that matches this name alone.
std::string exactly(std::string_view name) {
    constexpr std::string_view special = "\\^$.|?*+()[{";
    std::string pattern = "^";
    for (const char letter : name) {
        pattern += special.find(letter) == std::string_view::npos ? "" : "\\";
        pattern += letter;
    }
    return pattern + "$";
}

Outcome<double> mean_seconds(const imported::Results& results, const std::string& log) {
    double sum = 0;
    int count = 0;
    for (const imported::BenchmarkRow& row : results.benchmarks) {
        // A benchmark may fix its own repetitions, and report only their aggregates.
        if ((row.aggregate.empty() || row.aggregate == "mean") && row.seconds > 0.0) {
            sum += *row.seconds;
            ++count;
        }
    }
    if (count == 0) {
        return crash(results.warnings.empty() ? "it reported no time" : results.warnings.front(), log);
    }
    return sum / count;
}

class GbenchSession final : public OneShotSession {
public:
    using OneShotSession::OneShotSession;

    Outcome<double> time(const Work& work) override {
        const Outcome<Captured> result =
            run({"--benchmark_filter=" + exactly(work.test.benchmark), "--benchmark_format=json"});
        if (!result) {
            return result.failure();
        }
        if (result->errors.find("Failed to match any benchmarks") != std::string::npos) {
            return Failure{Status::unsupported, "it has no such benchmark"};
        }
        try {
            return mean_seconds(imported::read_results(result->output), result->errors);
        } catch (const Error& error) {
            return crash(fmt::format("its output cannot be read: {}", error.what()), result->output);
        }
    }
};

} // namespace

std::unique_ptr<Session> start_gbench(const Arm& arm, const Load& load) {
    return std::make_unique<GbenchSession>(arm, load);
}

Outcome<std::vector<std::string>> list_benchmarks(const Arm& arm) {
    if (arm.build_failure) {
        return *arm.build_failure;
    }
    const Outcome<Captured> result = run_to_end(arm, {"--benchmark_list_tests=true"}, {});
    if (!result) {
        return result.failure();
    }
    std::vector<std::string> names;
    std::istringstream lines(result->output);
    for (std::string line; std::getline(lines, line);) {
        if (!line.empty()) {
            names.push_back(line);
        }
    }
    return names;
}

} // namespace fuselab::bench
