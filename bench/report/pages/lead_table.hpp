// The table that opens a page or a comment: a row for each GPU, comparison and split, with the prompt test
// and the decoding test side by side and the verdict in words.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/document.hpp"

#include <map>
#include <span>

namespace fuselab::bench {

/// Those cells of a run that ran on one GPU.
struct Showing {
    Text gpu;
    const Run* run = nullptr;
    std::vector<int> cells; // by id
    Text name;              // of the run; empty where a table has one alone
    std::map<std::size_t, Text>
        standing_faults; // by patch arm: what another run found, and this one leaves open
};

Table lead_table(std::span<const Showing> showings);

/// How to read the table.
Paragraph lead_legend(std::span<const Showing> showings);

} // namespace fuselab::bench
