// Splits one line of a table into its cells.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

struct Cells {
    std::vector<std::string> texts;
    bool open_quote = false; // the line ends inside a quoted cell
};

/// By `separator`: '|' as in markdown, where the text outside the outer bars makes a cell too; ' ' at runs of
/// two or more spaces; any other as in CSV. `expected` cells, when known, tell a bar within a cell from a
/// separator.
Cells split_cells(std::string_view line, char separator, std::size_t expected = 0);

} // namespace fuselab::bench::imported
