// One timing from a file, in the one shape that matching and judging need, whichever tool wrote it.
#pragma once

#include "bench/import/results.hpp"

namespace fuselab::bench::compare {

enum class Unit { tokens_per_second, seconds };

struct Measurement {
    int line = 0;
    int part = 1;
    std::string model;
    std::string test;
    std::string processor;
    /// What must agree between the two files, where both state it: "model", "backend", "gpu" and the
    /// settings.
    std::map<std::string, std::string> conditions;

    Unit unit = Unit::tokens_per_second;
    double mean = 0;
    std::optional<double> deviation;
    std::optional<double> repetitions;
    std::vector<double> samples;
};

/// One for each llama-bench row, and one for each Google Benchmark benchmark with all its repetitions.
std::vector<Measurement> measurements_of(const imported::Results& results);

/// Conditions that no option sets aside: another model, or a GPU that did not start, is never a baseline.
bool is_binding(const std::string& condition);

} // namespace fuselab::bench::compare
