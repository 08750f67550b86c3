// How the commands that read stored runs or result files are told which.
#pragma once

#include "bench/cli/subcommand.hpp"
#include "bench/report/imported.hpp"
#include "bench/store/results.hpp"
#include "bench/store/store.hpp"

namespace fuselab::bench {

Options filter_options(ResultFilter& filter);

/// The operands as numbers of runs, each once.
std::vector<std::int64_t> named_runs(const Invocation& invocation);

/// Throws when there is no database, so that a slip in its name makes no empty one.
Store existing_store(const Invocation& invocation);

/// That one first, and then copies of these.
std::vector<Store> existing_stores(const Invocation& invocation, std::span<const std::string> further);

/// "-" is standard input. An error names the file.
std::vector<ImportedFile> read_result_files(std::span<const std::string> names);

} // namespace fuselab::bench
