// The readers, one for each tool. Each takes the scanned tables that are its own and adds their rows to the
// results.
#pragma once

#include "bench/import/record.hpp"
#include "bench/import/results.hpp"

#include <functional>

namespace fuselab::bench::imported {

/// The lines round the tables tell which build a table is of, and whether its GPU started.
void read_llama_bench(std::span<const Table> tables, std::span<const std::string_view> lines,
                      Results& results);

void read_google_benchmark(std::span<const Table> tables, Results& results);

/// nsys, unitrace and rocprofv3.
void read_kernel_summaries(std::span<const Table> tables, Results& results);

/// Calls `read` for each record, and names the record's line in any error.
void for_each_record(const Table& table, const std::function<void(const Record&)>& read);

} // namespace fuselab::bench::imported
