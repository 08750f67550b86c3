// What follows the lead table, for one run, on a page and in a pull request's comment alike.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/document.hpp"

namespace fuselab::bench {

/// Its title, or else its arms.
std::string run_name(const Run& run);

/// The kernels that changed, the checks, the cells that failed and the warnings.
Document evidence_of(const Run& run);

/// Each cell's rounds, with the method.
Folded rounds_of(const Run& run);

/// The pinned commits and settings, what is not claimed, and the command that repeats the run.
Document provenance_of(const Run& run);

Table commits_of(const Run& run);

Table not_claimed(const Run& run);

} // namespace fuselab::bench
