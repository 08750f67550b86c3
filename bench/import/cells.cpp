#include "bench/import/cells.hpp"

#include "engine/base/strings.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>

namespace fuselab::bench::imported {
namespace {

/// Above a spreadsheet's width, since those pad their rows. The rest of a longer line is one cell.
constexpr std::size_t most_cells = 20'000;

std::string without_emphasis(std::string_view cell) {
    cell = trimmed(cell);
    while (cell.size() > 2 && cell.front() == cell.back() && (cell.front() == '*' || cell.front() == '`')) {
        cell = cell.substr(1, cell.size() - 2);
    }
    return std::string(cell);
}

/// llama-bench puts spaces round its separators, and does not escape the bars of a pattern such as
/// "(up|down)".
Cells split_markdown(std::string_view line, bool needs_spaces) {
    Cells cells;
    std::string cell;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const bool spaced =
            (at == 0 || line[at - 1] == ' ') && (at + 1 == line.size() || line[at + 1] == ' ');
        if (line.substr(at).starts_with("\\|")) {
            cell += line[++at];
        } else if (line[at] == '|' && (spaced || !needs_spaces) && cells.texts.size() < most_cells) {
            cells.texts.push_back(without_emphasis(cell));
            cell.clear();
        } else {
            cell += line[at];
        }
    }
    cells.texts.push_back(without_emphasis(cell));
    return cells;
}

Cells split_columns(std::string_view line) {
    Cells cells;
    while (!(line = trimmed(line)).empty()) {
        const std::string_view piece =
            cells.texts.size() < most_cells ? line.substr(0, line.find("  ")) : line;
        cells.texts.emplace_back(trimmed(piece));
        line.remove_prefix(piece.size());
    }
    return cells;
}

void add_csv_cell(void* bytes, std::size_t size, void* cells) {
    std::string_view cell = trimmed({static_cast<const char*>(bytes), size});
    if (cell.size() > 2 && cell.starts_with("=\"") && cell.ends_with('"')) {
        cell = cell.substr(2, cell.size() - 3); // a spreadsheet keeps leading zeros with ="007"
    }
    std::vector<std::string>& texts = static_cast<Cells*>(cells)->texts;
    (texts.size() <= most_cells ? texts.emplace_back() : texts.back()) += cell;
}

Cells split_csv(std::string_view line, char separator) {
    csv_parser parser{};
    csv_init(&parser, CSV_REPALL_NL);
    const std::unique_ptr<csv_parser, decltype(&csv_free)> closer(&parser, csv_free);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, line.size() + 2);
    Cells cells{.open_quote = true}; // until the line's end ends a row
    const auto end_row = [](int, void* row) { static_cast<Cells*>(row)->open_quote = false; };
    csv_parse(&parser, line.data(), line.size(), add_csv_cell, nullptr, &cells);
    csv_parse(&parser, "\n", 1, add_csv_cell, end_row, &cells);
    csv_fini(&parser, add_csv_cell, nullptr, &cells);
    cells.texts.resize(std::max<std::size_t>(cells.texts.size(), 1));
    return cells;
}

} // namespace

Cells split_cells(std::string_view line, char separator, std::size_t expected) {
    if (separator == ' ') {
        return split_columns(line);
    }
    if (separator != '|' || trimmed(line).starts_with('"')) {
        return split_csv(line, separator);
    }
    Cells cells = split_markdown(line, false);
    if (expected > 0 && cells.texts.size() > expected) {
        if (Cells spaced = split_markdown(line, true); spaced.texts.size() == expected) {
            return spaced;
        }
    }
    return cells;
}

} // namespace fuselab::bench::imported
