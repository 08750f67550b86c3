// One timing from a file, in the one shape that matching and judging need, whichever tool wrote it.
#pragma once

#include "bench/import/results.hpp"

namespace fuselab::bench::compare {

enum class Unit { tokens_per_second, seconds };

/// llama-bench's, for a file that does not count them.
inline constexpr double default_repetitions = 5;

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

    std::string build;
    bool on_gpu = false;        // wholly, as far as the file tells
    std::vector<double> starts; // the mean of each start of the program
};

/// One for each test in each part, with all of its repetitions there.
std::vector<Measurement> measurements_of(const imported::Results& results);

/// Joins the parts that state the same build, as starts of it; with `unstated_too`, also those that state
/// none.
std::vector<Measurement> with_starts_pooled(const std::vector<Measurement>& measurements, bool unstated_too);

/// Conditions that no option sets aside: another model, or a GPU that did not start, is never a baseline.
bool is_binding(const std::string& condition);

} // namespace fuselab::bench::compare
