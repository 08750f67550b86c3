#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"
#include "bench/import/results.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace fuselab::bench {
namespace {

/// How often a benchmark's function was called, and its iterations in all of those calls.
struct Effort {
    std::int64_t calls = 0;
    std::int64_t iterations = 0;
};

/// From the lines "-- LOG(2): Running NAME for 1000", which tell of the trial runs too.
Effort effort_in(std::string_view log) {
    Effort effort;
    for (const std::string_view line : split(log, "\n")) {
        if (contains(line, "LOG(2): Running ")) {
            ++effort.calls;
            effort.iterations += as_number<std::int64_t>(line.substr(line.rfind(' ') + 1)).value_or(0);
        }
    }
    return effort;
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
            run({"--benchmark_filter=" + pattern_for(work.test.benchmark), "--benchmark_format=json"});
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

    /// The shorter run calls the function as often as the longer, for one iteration each, so that what it
    /// does outside its loop cancels.
    Outcome<std::int64_t> run_long_then_short(const Work& work,
                                              const std::function<void()>& between) override {
        const auto effort = [&](const char* least_seconds, std::int64_t repetitions) -> Outcome<Effort> {
            const Outcome<Captured> result =
                run({"--benchmark_filter=" + pattern_for(work.test.benchmark), "--v=2",
                     fmt::format("--benchmark_min_time={}", least_seconds),
                     fmt::format("--benchmark_repetitions={}", repetitions)});
            return result ? Outcome<Effort>(effort_in(result->errors)) : result.failure();
        };
        const Outcome<Effort> longer = effort("0.1", 1);
        between();
        const Outcome<Effort> shorter =
            longer ? effort("0.000000001", std::max<std::int64_t>(longer->calls, 1)) : longer;
        if (!shorter) {
            return shorter.failure();
        }
        return longer->calls == shorter->calls ? longer->iterations - shorter->iterations : 0;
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
