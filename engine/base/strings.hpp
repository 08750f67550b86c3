// Takes text apart and puts it together. Letter case is that of ASCII, whatever the locale.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fuselab {

std::string_view trimmed(std::string_view text, std::string_view blanks = " \t\r\n");

/// At least one piece: an empty text is one empty piece.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

/// As split(), with each piece trimmed.
std::vector<std::string_view> items_of(std::string_view text, char separator);

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

bool contains(std::string_view text, std::string_view part);

/// Every `from`, which must not be empty, from left to right.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// A name as people read it: "out of memory" for "out_of_memory".
std::string in_words(std::string_view name);

/// The last `count` lines, at most 8 KiB of them, with no newline at the end.
std::string last_lines(std::string_view text, int count);

/// The start of a text, short enough to quote in a message.
std::string excerpt(std::string_view text, std::size_t length = 100);

constexpr bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

constexpr bool is_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

} // namespace fuselab
