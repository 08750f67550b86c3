// A subrun is a run in small: cells that share a loaded model, which one job takes to their end on one
// machine. Its cells are numbered from 1 like any run's, so the job sweeps it as it would its own.
#pragma once

#include "bench/core/run.hpp"

#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

/// `cells` are indices into the run's. The subrun gets their share of the run's false-alarm budget.
Run make_subrun(const Run& run, std::span<const std::size_t> cells);

/// Cuts a job's reports down to the blocks that the run does not have yet.
class Reporter {
public:
    explicit Reporter(const Run& subrun);

    Run report(Run subrun);

private:
    std::vector<std::size_t> sent_blocks_; // by cell
};

/// Adds what a job on `host` has found to the cells that its subrun was made of.
void absorb(Run& run, std::span<const std::size_t> cells, const Run& report, const std::string& host);

} // namespace fuselab::bench
