// What must stay as it was for a run to go on: its arms' files, its models, and the inherited variables that
// steer llama.cpp. Otherwise old and new blocks would be evidence about different things.
#pragma once

#include "bench/core/run.hpp"

#include <map>
#include <string>

namespace fuselab::bench {

/// Of this process and these cells' models, for Provenance::inputs.
std::map<std::string, std::string> current_inputs(const Run& run);

/// Records the arms' files as those of `host`. Each machine of a run has files of its own.
void note_files(Run& run, const std::string& host);

/// These throw bad input that names what has changed.
void require_same_inputs(const Run& run);
void require_same_files(const Run& run, const std::string& host);
void require_same_gpu(const Cell& before, const Cell& now);

} // namespace fuselab::bench
