// Compares two files of results that people already have. Nothing paired their timings, so verdicts are
// cautious.
#pragma once

#include "bench/core/census.hpp"
#include "bench/core/verdict.hpp"
#include "bench/import/compare/findings.hpp"
#include "bench/import/compare/matching.hpp"

namespace fuselab::bench::compare {

struct ComparedRow {
    Both<Measurement> pair;
    Estimate estimate;
    Verdict verdict = Verdict::inconclusive; // never `same`: that needs pairing
};

struct Comparison {
    Verdict verdict = Verdict::not_measured;
    std::vector<Finding> findings; // the gravest first
    std::vector<ComparedRow> rows;
    std::vector<Unmatched> unmatched;
    std::optional<Both<LaunchCounts>> launches; // when both files are complete profiles
    std::vector<std::string> warnings;
};

struct CompareOptions {
    std::vector<std::string> ignored; // settings that may differ, under any of llama-bench's names
    Both<std::optional<int>> parts;
    bool pool = false; // parts that state no build are starts of one
};

/// Throws Error when the files are not of one kind, or an option names what they do not have.
Comparison compare_results(Both<imported::Results> files, const CompareOptions& options);

/// The parts to compare of a file that holds both sides: those chosen, or else its only two.
Both<std::optional<int>> parts_within(const imported::Results& file, const Both<std::optional<int>>& chosen);

} // namespace fuselab::bench::compare
