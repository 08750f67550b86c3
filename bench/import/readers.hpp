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

/// llama-batched-bench and sweep-bench, which state their settings on a line above the table.
void read_batched_bench(const Table& table, std::span<const std::string_view> lines, Results& results);

/// compare-llama-bench.py. Each of its two builds is a part.
void read_side_by_side(const Table& table, Results& results);

/// The timings that llama-server and llama-cli print after a request.
void read_timing_lines(std::span<const std::string_view> lines, Results& results);

void read_google_benchmark(std::span<const Table> tables, Results& results);

/// nsys, unitrace and rocprofv3.
void read_kernel_summaries(std::span<const Table> tables, Results& results);

void read_ncu(const Table& table, Results& results);

/// What the Vulkan back end prints under GGML_VK_PERF_LOGGER, summed over its graphs.
void read_vulkan_timings(std::span<const std::string_view> lines, Results& results);

/// The number after that of the last speed row read.
int next_part(const Results& results);

/// Calls `read` for each record, and names the record's line in any error.
void for_each_record(const Table& table, const std::function<void(const Record&)>& read);

} // namespace fuselab::bench::imported
