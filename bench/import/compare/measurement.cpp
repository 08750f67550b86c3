#include "bench/import/compare/measurement.hpp"

#include "bench/import/record.hpp"
#include "bench/measure/stats/estimate.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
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

bool names_gpu(std::string_view label) {
    const auto names = [text = lower_case(label)](std::string_view backend) {
        return contains(text, backend);
    };
    return std::ranges::any_of(std::array{"cuda", "rocm", "musa", "vulkan", "sycl", "opencl", "metal", "mtl"},
                               names);
}

/// A file does not count the model's layers, so only the numbers that people give for "all" are taken so.
bool is_wholly_on_gpu(const SpeedRow& row) {
    const auto setting = [&](const std::string& name, const std::string& otherwise) {
        return row.settings.contains(name) ? row.settings.at(name) : otherwise;
    };
    const int layers = as_number<int>(setting("n_gpu_layers", "-1")).value_or(0);
    return names_gpu(row.backend) && !row.ran_on_cpu && (layers < 0 || layers >= 99) &&
           setting("n_cpu_moe", "0") == "0" && setting("no_kv_offload", "0") == "0" &&
           setting("devices", "") != "none" && !contains(setting("tensor_buft_overrides", ""), "CPU");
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
         {std::string(imported::unnamed_columns), row.unnamed},
         {gpu_failed, row.ran_on_cpu ? "yes" : "no"}});
    std::erase_if(measurement.conditions, [](const auto& condition) { return condition.second.empty(); });
    measurement.build = row.commit;
    measurement.on_gpu = is_wholly_on_gpu(row);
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
        const auto [place, is_new] =
            places.try_emplace({row.part, row.device + " " + row.benchmark}, measurements.size());
        if (is_new) {
            measurements.push_back({.line = row.line,
                                    .part = row.part,
                                    .test = row.benchmark,
                                    .unit = Unit::seconds,
                                    .on_gpu = names_gpu(row.device)});
            if (!row.device.empty()) {
                measurements.back().conditions["backend"] = row.device;
            }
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

/// Several timings of one test as one, whose spread takes in the distances between them.
Measurement merged(const std::vector<const Measurement*>& group) {
    Measurement whole = *group.front();
    if (group.size() == 1) {
        return whole;
    }
    whole.samples.clear();
    whole.starts.clear();
    std::vector<double> means;
    double squares = 0;
    double repetitions = 0;
    for (const Measurement* one : group) {
        means.push_back(one->mean);
        squares += std::pow(one->deviation.value_or(0), 2);
        repetitions += one->repetitions.value_or(one->deviation ? default_repetitions : 1);
        whole.samples.insert(whole.samples.end(), one->samples.begin(), one->samples.end());
        whole.starts.insert(whole.starts.end(), one->starts.begin(), one->starts.end());
    }
    const double deviation =
        std::hypot(standard_deviation(means), std::sqrt(squares / static_cast<double>(group.size())));
    whole.mean = mean_of(means);
    whole.deviation = deviation > 0 ? std::optional(deviation) : std::nullopt;
    whole.repetitions = repetitions;
    return whole;
}

/// Merges the measurements that agree in their test, their conditions and their origin.
template <class Origin>
std::vector<Measurement> merged_by(const std::vector<Measurement>& measurements, Origin origin_of) {
    std::vector<std::vector<const Measurement*>> groups;
    std::map<std::string, std::size_t> places;
    for (const Measurement& one : measurements) {
        const std::string key =
            fmt::format("{}\n{}\n{}\n{}", origin_of(one), one.test, one.processor, one.conditions);
        const auto [place, is_new] = places.try_emplace(key, groups.size());
        (is_new ? groups.emplace_back() : groups[place->second]).push_back(&one);
    }
    std::vector<Measurement> wholes;
    std::ranges::transform(groups, std::back_inserter(wholes), merged);
    return wholes;
}

} // namespace

std::vector<Measurement> measurements_of(const imported::Results& results) {
    std::vector<Measurement> rows = of_benchmarks(results.benchmarks);
    std::ranges::transform(results.speeds, std::back_inserter(rows), of_speed);
    std::vector<Measurement> measurements = merged_by(rows, [](const Measurement& row) { return row.part; });
    for (Measurement& measurement : measurements) {
        measurement.starts = {measurement.mean};
    }
    return measurements;
}

std::vector<Measurement> with_starts_pooled(const std::vector<Measurement>& measurements, bool unstated_too) {
    return merged_by(measurements, [&](const Measurement& start) {
        return start.build.empty() && !unstated_too ? std::to_string(start.part) : "build " + start.build;
    });
}

bool is_binding(const std::string& condition) {
    return condition == gpu_failed || (condition.starts_with("model") && condition != "model_file");
}

} // namespace fuselab::bench::compare
