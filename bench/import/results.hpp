// What other tools' output holds, as plain values, and the one function that reads any of it.
#pragma once

#include "bench/import/notices.hpp"
#include "bench/import/operator_log.hpp"
#include "bench/import/perplexity_log.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

/// The work that one llama-bench row timed.
struct Workload {
    std::int64_t prompt = 0;
    std::int64_t generate = 0;
    std::int64_t depth = 0; // tokens already in the cache, which are not timed

    bool operator==(const Workload&) const = default;
};

/// llama-bench's present spelling: "pp512", "tg128 @ d4096", "pp512+tg128".
std::string test_name(const Workload& work);

/// In this and the structs below, an empty text is one that the file does not state.
struct ModelFacts {
    std::string type; // "llama 8B Q4_0"
    std::string file;
    std::string size;       // rounded as in llama-bench's table: "4.33 GiB"
    std::string parameters; // likewise: "8.03 B"
    std::optional<std::int64_t> bytes;
};

/// One result of llama-bench, or of another of llama.cpp's programs.
struct SpeedRow {
    int line = 0;
    int part = 1;     // from 1; each start of the program that the file shows is a part of its own
    std::string test; // as the file spells it
    Workload work;
    double tokens_per_second = 0;
    std::optional<double> deviation; // of the repetitions, in tokens/s; absent when it was printed as zero
    std::vector<double> samples;     // tokens/s
    std::vector<double> sample_seconds;
    ModelFacts model;
    std::string commit;
    std::string build_number;
    std::string backend;     // the label, which names what was compiled in and not what ran
    bool ran_on_cpu = false; // although the label names a GPU back end
    std::string gpu;
    std::string cpu;
    std::string time;
    std::map<std::string, std::string> settings; // under llama-bench's JSON names; booleans are 0 and 1
    std::map<std::string, std::string> further_results; // other measured columns, as written
    std::string unnamed;                                // the other cells of a row that has no header
};

/// One entry of Google Benchmark's "benchmarks" array, or one case of `test-backend-ops perf`.
struct BenchmarkRow {
    int line = 0;
    int part = 1;          // from 1; outputs that were joined into one file stay apart
    std::string name;      // "BM_Norm/4096_mean"
    std::string benchmark; // "BM_Norm/4096"
    std::string aggregate; // "mean", "stddev", ...; empty for a repetition
    double real_time = 0;  // as written, in `unit`
    std::string unit;      // "ns", "us", "ms", "s", or "ratio"
    std::optional<double> seconds;
    std::optional<std::int64_t> repetitions;
    std::optional<double> bytes_per_second;
    std::string device; // "CUDA0"
};

/// One row of a profiler's kernel summary.
struct KernelRow {
    int line = 0;
    std::string name;     // without return type, template arguments and parameters
    std::string instance; // as the profiler wrote it
    std::int64_t count = 0;
    std::optional<double> seconds;
    bool is_copy = false;      // a copy, fill or barrier that the profiler lists among the kernels
    bool is_operation = false; // ggml's operation, which stands for the kernels that ran it

    /// The name under which two profiles' counts are compared.
    [[nodiscard]] std::string short_name() const;
};

struct Results {
    std::vector<std::string> kinds; // the forms found: "llama-bench-md", "nsys-kern-sum-csv", ...
    std::vector<SpeedRow> speeds;
    std::vector<BenchmarkRow> benchmarks;
    std::vector<KernelRow> kernels;
    bool kernels_incomplete = false; // the profile shows graph launches whose kernels it did not record
    std::optional<OperatorLog> operators;
    std::vector<PerplexityRun> perplexities;
    std::vector<Notice> notices;
    std::vector<std::string> warnings; // each row that was left out has one
};

/// Reads a file's bytes, telling the forms by their content. Throws Error when it holds no known form, or
/// when a value could be read in two ways.
Results read_results(std::string_view bytes);

} // namespace fuselab::bench::imported
