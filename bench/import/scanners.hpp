// The scanners, one for each family of syntax. Each finds its records amid log lines, in text from
// plain_text().
#pragma once

#include "bench/import/record.hpp"

namespace fuselab::bench::imported {

/// Tables with a header line: markdown, CSV with any usual separator, and columns aligned by spaces.
void scan_tables(std::span<const std::string_view> lines, Scan& scan);

/// Flat JSON objects, in an array or one to a line, even where the document around them is broken.
void scan_json(std::string_view text, Scan& scan);

/// INSERT statements.
void scan_sql(std::string_view text, Scan& scan);

} // namespace fuselab::bench::imported
