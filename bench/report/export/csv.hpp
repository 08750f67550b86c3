// Results as CSV (RFC 4180) that a spreadsheet opens without running anything in it.
#pragma once

#include "bench/store/results.hpp"

#include <span>
#include <string>

namespace fuselab::bench {

/// A header and a row for each cell. What is not known is empty.
std::string to_csv(std::span<const Result> results);

/// One field of text. What a spreadsheet would take for a formula, or for a date as it does the split 1/1,
/// gets an apostrophe before it.
std::string csv_field(std::string_view text);

} // namespace fuselab::bench
