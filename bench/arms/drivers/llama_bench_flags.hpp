// Pins a cell's settings on a llama-bench of any age, whose own help tells which spellings it knows.
#pragma once

#include "bench/core/cell.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// `unsupported` when this version cannot be told a setting that matters.
Outcome<std::vector<std::string>> llama_bench_flags(const Settings& settings, std::string_view help);

/// Where a verbose log says that the weights went: "CUDA0/CUDA1", "CPU", or empty when it does not say.
std::string devices_in_llama_log(std::string_view log);

/// Of llama-bench's list of GPUs, in which a name may hold commas within brackets.
std::string first_gpu_in(std::string_view list);

} // namespace fuselab::bench
