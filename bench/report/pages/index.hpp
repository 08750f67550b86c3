// A report's first page, to be read at a glance: a section for each title, and one row for each model in it.
#pragma once

#include "bench/report/pages/lead_table.hpp"

namespace fuselab::bench {

/// Each showing's name links to its run.
Document index_of(std::span<const Showing> showings);

} // namespace fuselab::bench
