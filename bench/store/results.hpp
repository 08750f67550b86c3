// Lists across runs. They read a flat row for each cell and never a run's slices or counts, so they stay
// quick on a large database.
#pragma once

#include "bench/core/failure.hpp"
#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"
#include "bench/store/database.hpp"

#include <span>
#include <vector>

namespace fuselab::bench {

/// What is empty matches all. Text matches any part of a name, in any letter case.
struct ResultFilter {
    std::string gpu;
    std::string arm; // either arm's text, or the start of its commit
    std::string model;
    std::string test;
    std::string title;
    std::string since;              // a date or time in UTC, as ISO 8601
    std::optional<Verdict> verdict; // the run's
    std::string branch;             // the patch's whole text, with or without "git:"
};

struct Speed {
    Verdict verdict = Verdict::inconclusive;
    bool below_delta = false;
    Both<double> figures;
    Estimate estimate;
};

/// A row of the view `results`.
struct Result {
    std::int64_t run = 0;
    int cell = 0;
    std::string started;
    std::string title;
    std::string host;
    std::string gpu; // never empty: it also names a processor, or says that the device is not known
    Both<std::string> arms;
    Both<std::string> commits;
    Both<std::string> environments; // as JSON
    std::string model;
    std::string test;
    std::string unit;
    std::string devices;
    std::string tensor_split;
    std::string settings; // as JSON
    Status status = Status::ok;
    Verdict run_verdict = Verdict::not_measured;
    Verdict patch_verdict = Verdict::not_measured; // the run's, until judge_each_patch() has seen it
    bool finished = false;
    double delta_percent = 0;
    int rounds = 0;
    std::optional<Speed> speed; // empty for a cell that failed or was not timed
};

struct RunOnGpu {
    std::int64_t run = 0;
    std::string gpu;
};

/// The runs that have a matching cell, the newest first, once for each GPU of those cells.
std::vector<RunOnGpu> find_runs(Database& database, const ResultFilter& filter);

/// Each run once.
std::vector<std::int64_t> ids_of(std::span<const RunOnGpu> runs);

/// The matching cells of these runs: the newest run first, and its cells in order.
std::vector<Result> list_results(Database& database, std::span<const std::int64_t> runs,
                                 const ResultFilter& filter = {});

} // namespace fuselab::bench
