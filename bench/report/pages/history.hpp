// Many runs at a glance: a line for each, or each measurement of a branch over time. All take results with
// the newest run first.
#pragma once

#include "bench/report/document.hpp"
#include "bench/store/results.hpp"

#include <nlohmann/json_fwd.hpp>

namespace fuselab::bench {

Document run_list(std::span<const Result> results);

Document trend_tables(std::span<const Result> results);

/// The runs, each with its cells.
nlohmann::ordered_json history_json(std::span<const Result> results);

} // namespace fuselab::bench
