// What a report needs to mean the same on another machine.
#pragma once

#include "bench/report/document.hpp"
#include "bench/report/pages/standing.hpp"

namespace fuselab::bench {

/// The document with only the last part of each path that these runs know, and of any other absolute one.
Document without_local_names(Document document, std::span<const PatchInRun> all);

/// The same for a whole run, which also loses its hosts' names and what it would take to resume it.
Run without_local_names(Run run);

/// The shell line that makes this comparison again in another clone, on another machine.
std::string portable_command(const PatchInRun& patch);

} // namespace fuselab::bench
