#include "bench/import/compare/measurement.hpp"

#include "bench/import/speed_row.hpp"
#include "bench/measure/stats/moments.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace fuselab::bench::compare {
namespace {

using imported::BenchmarkRow;
using imported::SpeedRow;

constexpr const char* gpu_failed = "GPU failed to start";

/// "llama 7B mostly Q4_0" of 2023 is today's "llama 7B Q4_0".
std::string model_type(const std::string& written) {
    std::vector<std::string_view> words = split(written, " ");
    std::erase_if(words, [](std::string_view word) { return word.empty() || word == "mostly"; });
    return fmt::to_string(fmt::join(words, " "));
}

/// RPC is in the label of every build that has it, used or not, and Metal's label has changed.
std::string backend_of(const std::string& label) {
    std::set<std::string> names;
    for (const std::string_view part : split(label, ",")) {
        const std::string name(trimmed(part.substr(0, part.find('+'))));
        if (name != "RPC") {
            names.insert(name == "MTL" ? "Metal" : name);
        }
    }
    return fmt::to_string(fmt::join(names, ","));
}

Measurement of_speed(const SpeedRow& row) {
    Measurement measurement{row.line, row.part,    row.model.type, imported::test_name(row.work),
                            row.cpu,  row.settings};
    measurement.conditions.insert(
        {{"model", model_type(row.model.type)},
         {"model_size", row.model.size},
         {"model_parameters", row.model.parameters},
         {"model_bytes", row.model.bytes ? std::to_string(*row.model.bytes) : ""},
         {"model_file", row.model.file.substr(row.model.file.find_last_of("/\\") + 1)},
         {"backend", backend_of(row.backend)},
         {"gpu", row.gpu},
         {gpu_failed, row.ran_on_cpu ? "yes" : "no"}});
    std::erase_if(measurement.conditions, [](const auto& condition) { return condition.second.empty(); });
    measurement.mean = row.tokens_per_second;
    measurement.deviation = row.deviation;
    measurement.samples = row.samples;
    if (!row.samples.empty()) {
        measurement.repetitions = static_cast<double>(row.samples.size());
    }
    return measurement;
}

/// The repetitions themselves, where the file has them, outrank its aggregates.
void summarize_samples(Measurement& measurement) {
    const std::vector<double>& samples = measurement.samples;
    const double deviation = samples.size() > 1 ? standard_deviation(samples) : 0;
    measurement.mean = mean_of(samples);
    measurement.deviation = deviation > 0 ? std::optional(deviation) : std::nullopt;
    measurement.repetitions = static_cast<double>(samples.size());
}

std::vector<Measurement> of_benchmarks(const std::vector<BenchmarkRow>& rows) {
    std::vector<Measurement> measurements;
    std::map<std::pair<int, std::string>, std::size_t> places;
    for (const BenchmarkRow& row : rows) {
        const auto [place, is_new] = places.try_emplace({row.part, row.benchmark}, measurements.size());
        if (is_new) {
            measurements.push_back(
                {.line = row.line, .part = row.part, .test = row.benchmark, .unit = Unit::seconds});
        }
        Measurement& measurement = measurements[place->second];
        if (row.aggregate.empty() && row.seconds) {
            measurement.samples.push_back(*row.seconds);
        } else if (row.aggregate == "mean" && row.seconds) {
            measurement.mean = *row.seconds;
            measurement.repetitions = row.repetitions;
        } else if (row.aggregate == "stddev" && row.seconds > 0) {
            measurement.deviation = row.seconds;
        }
    }
    for (Measurement& measurement : measurements) {
        if (!measurement.samples.empty()) {
            summarize_samples(measurement);
        }
    }
    std::erase_if(measurements, [](const Measurement& measurement) { return measurement.mean <= 0; });
    return measurements;
}

} // namespace

std::vector<Measurement> measurements_of(const imported::Results& results) {
    std::vector<Measurement> measurements = of_benchmarks(results.benchmarks);
    std::ranges::transform(results.speeds, std::back_inserter(measurements), of_speed);
    return measurements;
}

bool is_binding(const std::string& condition) {
    return condition == gpu_failed || (condition.starts_with("model") && condition != "model_file");
}

} // namespace fuselab::bench::compare
