// A report's first page, to be read at a glance: a section for each title, and one row for each model in it.
#pragma once

#include "bench/report/pages/lead_table.hpp"

namespace fuselab::bench {

/// The lead table, but an ablation gets its own, with a row for each fusion.
Document overview_of(std::span<const Showing> showings);

/// Each showing's name links to its run.
Document index_of(std::span<const Showing> showings);

} // namespace fuselab::bench
