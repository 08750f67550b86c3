#include "bench/report/document.hpp"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace fuselab::bench {
namespace {

struct Character {
    std::size_t bytes = 1;
    std::size_t width = 1; // in a terminal's columns
};

/// The first code point, negative where the text is not UTF-8, and its bytes.
std::pair<UChar32, std::size_t> first_code(std::string_view text) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
    std::size_t length = 0;
    UChar32 code = 0;
    U8_NEXT(bytes, length, text.size(), code); // NOLINT(bugprone-inc-dec-in-conditions): inside ICU's macro
    return {code, length};
}

Character first_character(std::string_view text) {
    const auto [code, length] = first_code(text);
    if (code < 0) {
        return {length, 1};
    }
    if ((U_GET_GC_MASK(code) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) {
        return {length, 0};
    }
    const int width = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
    return {length, width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2U : 1U};
}

/// The longest start of `text` that fits in `room`, and the room that it takes. A character of no width takes
/// a place too, since callers also bound a text's length with this.
std::pair<std::string_view, std::size_t> start_of(std::string_view text, std::size_t room) {
    std::size_t end = 0;
    std::size_t taken = 0;
    while (end < text.size()) {
        const Character next = first_character(text.substr(end));
        const std::size_t places = std::max<std::size_t>(next.width, 1);
        if (taken + places > room) {
            break;
        }
        end += next.bytes;
        taken += places;
    }
    return {text.substr(0, end), taken};
}

} // namespace

std::string printable(std::string_view text) {
    std::string result;
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text.substr(i).starts_with("\x1b[")) {
            i = std::min(text.size(), text.find_first_not_of("0123456789;?", i + 2));
        } else {
            const auto [code, length] = first_code(text.substr(i));
            const bool is_control = code < ' ' || code == 0x7f;
            result += code < 0 ? "\uFFFD" : is_control ? " " : text.substr(i, length);
            i += length - 1;
        }
    }
    return result;
}

std::string xml_escaped(std::string_view text) {
    constexpr std::string_view special = "<>&\"'";
    std::string result;
    for (const char letter : printable(text)) {
        const bool is_special = special.find(letter) != std::string_view::npos;
        result += is_special ? "&#" + std::to_string(int{letter}) + ";" : std::string(1, letter);
        if (letter == '@') {
            result += "&#8203;"; // a zero-width space, so that nobody is mentioned
        }
    }
    return result;
}

std::size_t display_width(std::string_view text) {
    std::size_t width = 0;
    for (Character next; !text.empty(); text.remove_prefix(next.bytes)) {
        next = first_character(text);
        width += next.width;
    }
    return width;
}

std::string shortened(std::string_view text, std::size_t width) {
    const std::size_t length = start_of(text, 2 * text.size()).second;
    if (length <= width) {
        return std::string(text);
    }
    const auto [before_back, taken] = start_of(text, length - width / 3);
    const std::string_view front = start_of(text, width - std::min(width, length - taken + 1)).first;
    return std::string(front) + "…" + std::string(text.substr(before_back.size()));
}

Table tidied(const Table& table) {
    Table result;
    result.rows.resize(table.rows.size());
    for (std::size_t column = 0; column < table.columns.size(); ++column) {
        const auto is_filled = [&](const auto& row) {
            return column < row.size() && !row[column].content.empty();
        };
        if (std::ranges::none_of(table.rows, is_filled)) {
            continue;
        }
        result.columns.push_back(table.columns[column]);
        for (std::size_t row = 0; row < table.rows.size(); ++row) {
            result.rows[row].push_back(is_filled(table.rows[row]) ? table.rows[row][column] : Text());
        }
    }
    return result;
}

} // namespace fuselab::bench
