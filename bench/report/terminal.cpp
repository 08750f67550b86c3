#include "bench/report/document.hpp"
#include "engine/base/overloaded.hpp"

#include <algorithm>
#include <array>
#include <sstream>

namespace fuselab::bench {
namespace {

std::string painted(const Text& text, Colour colour) {
    // By Tone: plain, faint, strong, good, bad, caution, code.
    constexpr std::array<std::string_view, 7> codes{"", "2", "1", "1;32", "1;31", "33", ""};
    const std::string code(codes.at(static_cast<std::size_t>(text.tone)));
    const std::string content = printable(text.content);
    const bool is_plain = colour == Colour::off || code.empty() || content.empty();
    return is_plain ? content : "\x1b[" + code + "m" + content + "\x1b[0m";
}

std::string terminal_text(Table table, Colour colour) {
    if (std::ranges::any_of(table.columns, [](const Column& column) { return !column.title.empty(); })) {
        std::vector<Text>& titles = *table.rows.emplace(table.rows.begin());
        for (const Column& column : table.columns) {
            titles.emplace_back(column.title, Tone::faint);
        }
    }
    constexpr std::size_t widest = 400; // a longer cell sticks out, and does not pad every other row
    std::vector<std::size_t> widths(table.columns.size());
    for (const auto& row : table.rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], std::min(display_width(printable(row[i].content)), widest));
        }
    }
    std::string result;
    for (const auto& row : table.rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::size_t width = display_width(printable(row[i].content));
            const std::string padding(widths[i] - std::min(width, widths[i]), ' ');
            const std::string content = painted(row[i], colour);
            line += "  " + (table.columns[i].align == Align::right ? padding + content : content + padding);
        }
        result += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return result;
}

std::string terminal_text(const Heading& heading, Colour colour) {
    Text title = heading.title;
    title.tone = title.tone == Tone::plain ? Tone::strong : title.tone;
    return painted(title, colour) + (heading.detail.empty() ? "" : "  " + printable(heading.detail)) + '\n';
}

std::string terminal_text(const Paragraph& paragraph, Colour colour) {
    std::string result;
    for (const Text& line : paragraph.lines) {
        result += "  " + painted(line, colour) + '\n';
    }
    return result;
}

std::string terminal_text(const Verbatim& verbatim, Colour colour) {
    std::string result;
    std::istringstream lines(verbatim.text);
    for (std::string line; std::getline(lines, line);) {
        result += "    " + painted({"| " + line, Tone::faint}, colour) + '\n';
    }
    return result;
}

std::string terminal_text(const Figure&, Colour) {
    return {};
}

std::string terminal_text(const Folded& folded, Colour colour) {
    const std::string content = to_terminal(folded.content, colour);
    return content.empty() ? "" : terminal_text(Heading{folded.summary}, colour) + content;
}

} // namespace

std::string to_terminal(const Document& document, Colour colour) {
    std::string result;
    bool after_heading = false;
    for (const auto& part : document) {
        const std::string text =
            std::visit(Overloaded{[&](const Table& table) { return terminal_text(tidied(table), colour); },
                                  [&](const auto& other) { return terminal_text(other, colour); }},
                       part);
        if (text.empty()) {
            continue;
        }
        const bool is_heading = std::holds_alternative<Heading>(part);
        const bool continues = (after_heading && !is_heading) || std::holds_alternative<Verbatim>(part);
        result += (result.empty() || continues ? "" : "\n") + text;
        after_heading = is_heading;
    }
    return result;
}

} // namespace fuselab::bench
