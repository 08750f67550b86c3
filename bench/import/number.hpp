// Numbers as locales and spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 1,2345E+03.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fuselab::bench::imported {

enum class DecimalMark { unknown, point, comma };

/// The mark that this number must be using. It is unknown for 12, for 1,234 and for what is no number.
DecimalMark evident_mark(std::string_view text);

/// `mark` settles a number such as 1,234; without one, a point is the decimal mark and a comma throws Error.
/// "nan" and "inf" are numbers. Empty for anything that is none.
std::optional<double> parse_number(std::string_view text, DecimalMark mark);

/// A whole number that is not negative; with an unknown mark, 1,234 is one.
std::optional<std::int64_t> parse_count(std::string_view text, DecimalMark mark);

bool is_number(std::string_view text);

/// As printf writes it in any locale: no digits are grouped, so a comma is the decimal mark.
std::optional<double> printed_number(std::string_view text);

/// The word that follows the first `label` in a log line; empty when there is none.
std::string_view word_after(std::string_view line, std::string_view label);

} // namespace fuselab::bench::imported
