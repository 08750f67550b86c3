// What a command has to say, apart from how it is shown: the one way to make a table. All text in it is
// plain, and stays so in a terminal and in markdown, whatever characters a kernel's or a branch's name holds.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace fuselab::bench {

enum class Tone { plain, faint, strong, good, bad, caution, code };

struct Text {
    // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of strings
    Text(std::string words = {}, Tone its_tone = Tone::plain) : content(std::move(words)), tone(its_tone) {}
    Text(const char* words) : content(words) {}
    // NOLINTEND(google-explicit-constructor)

    std::string content;
    Tone tone = Tone::plain;
    std::string link; // in markdown, where it leads: a path or an anchor that fuselab made
};

enum class Align { left, right };

struct Column {
    std::string title;
    Align align = Align::left;
};

/// A column that is empty in every row is left out. With no titles it is a list of labelled lines.
struct Table {
    std::vector<Column> columns;
    std::vector<std::vector<Text>> rows; // a short row is padded
};

struct Heading {
    Text title;
    std::string detail; // follows on the same line
    int level = 3;      // in markdown
};

struct Paragraph {
    std::vector<Text> lines;
};

/// A program's own output.
struct Verbatim {
    std::string text;
};

/// A picture in a file beside the page. A terminal leaves it out.
struct Figure {
    std::string file;
    std::string description;
};

struct Folded;

using Document = std::vector<std::variant<Heading, Paragraph, Table, Verbatim, Figure, Folded>>;

/// Detail that a reader of markdown opens with a click.
struct Folded {
    std::string summary;
    Document content;
};

enum class Colour { off, on };

std::string to_terminal(const Document& document, Colour colour);

std::string to_markdown(const Document& document);

/// `text` for HTML or SVG, on one line.
std::string xml_escaped(std::string_view text);

/// One line with no control characters or escape sequences.
std::string printable(std::string_view text);

/// The columns that UTF-8 text takes in a terminal.
std::size_t display_width(std::string_view text);

/// At most `width` columns, with an ellipsis in place of the middle.
std::string shortened(std::string_view text, std::size_t width);

/// `table` with full rows, and without its empty columns.
Table tidied(const Table& table);

} // namespace fuselab::bench
