#include "bench/import/cells.hpp"

#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab::bench::formats {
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

Cells split_csv(std::string_view line, char separator) {
    Cells cells;
    std::string cell;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char letter = line[at];
        if (cells.open_quote && line.substr(at).starts_with("\"\"")) {
            cell += line[++at];
        } else if (letter == '"' && (cells.open_quote || cell.empty() || cell == "=")) {
            cell.resize(cells.open_quote ? cell.size() : 0); // a spreadsheet keeps leading zeros with ="007"
            cells.open_quote = !cells.open_quote;
        } else if (letter == separator && !cells.open_quote && cells.texts.size() < most_cells) {
            cells.texts.emplace_back(trimmed(cell));
            cell.clear();
        } else if (letter != ' ' || !cell.empty()) {
            cell += letter;
        }
    }
    cells.texts.emplace_back(trimmed(cell));
    return cells;
}

} // namespace

Cells split_cells(std::string_view line, char separator, std::size_t expected) {
    if (separator == ' ') {
        return split_columns(line);
    }
    if (separator != '|') {
        return split_csv(line, separator);
    }
    if (trimmed(line).starts_with('"')) {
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

} // namespace fuselab::bench::formats
