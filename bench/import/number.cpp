#include "bench/import/number.hpp"

#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>

namespace fuselab::bench::imported {
namespace {

constexpr std::size_t longest_number = 64;

/// Drops the separators of "1,234,567", or of India's "12,34,567". Empty when the groups have other lengths.
std::optional<std::string> without_grouping(std::string_view whole) {
    constexpr std::string_view separators = ".,' ";
    const std::size_t first = whole.find_first_of(separators);
    if (first == std::string_view::npos) {
        return std::string(whole);
    }
    const std::vector<std::string_view> groups = split(whole, whole.substr(first, 1));
    std::string digits;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const std::size_t shortest = index == 0 ? 1 : index + 1 < groups.size() ? 2 : 3;
        if (groups[index].size() < shortest || groups[index].size() > 3 ||
            !std::ranges::all_of(groups[index], is_digit)) {
            return std::nullopt;
        }
        digits += groups[index];
    }
    return digits.starts_with('0') ? std::nullopt : std::optional(digits);
}

std::optional<double> read_with(std::string_view text, char mark) {
    const bool negative = text.starts_with('-');
    text.remove_prefix(negative || text.starts_with('+') ? 1 : 0);
    if (text.size() > longest_number || text.starts_with('-')) {
        return std::nullopt;
    }
    const std::size_t whole_end = std::min({text.find(mark), text.find_first_of("eE"), text.size()});
    std::optional<std::string> plain = without_grouping(text.substr(0, whole_end));
    if (!plain) {
        return std::nullopt;
    }
    std::string rest(text.substr(whole_end));
    if (rest.starts_with(mark)) {
        rest.front() = '.';
    }
    *plain += rest;
    const std::optional<double> value = as_number<double>(*plain);
    return value && negative ? -*value : value;
}

} // namespace

DecimalMark evident_mark(std::string_view text) {
    const bool by_point = read_with(trimmed(text), '.').has_value();
    const bool by_comma = read_with(trimmed(text), ',').has_value();
    if (by_point == by_comma) {
        return DecimalMark::unknown;
    }
    return by_point ? DecimalMark::point : DecimalMark::comma;
}

std::optional<double> parse_number(std::string_view text, DecimalMark mark) {
    text = trimmed(text);
    const std::optional<double> by_point = read_with(text, '.');
    const std::optional<double> by_comma = read_with(text, ',');
    if (!by_point || !by_comma) {
        return by_point ? by_point : by_comma;
    }
    if (mark == DecimalMark::unknown && contains(text, ",")) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' could be {} or {}", text, *by_point, *by_comma),
                    "save the numbers with a decimal point and no thousands separator");
    }
    return mark == DecimalMark::comma ? by_comma : by_point;
}

std::optional<std::int64_t> parse_count(std::string_view text, DecimalMark mark) {
    const std::optional<double> value =
        parse_number(text, mark == DecimalMark::unknown ? DecimalMark::point : mark);
    if (!value || *value < 0 || *value > 0x1p53 || *value != std::floor(*value)) {
        return std::nullopt;
    }
    return static_cast<std::int64_t>(*value);
}

bool is_number(std::string_view text) {
    return parse_number(text, DecimalMark::point).has_value();
}

std::optional<double> printed_number(std::string_view text) {
    return parse_number(replaced(text, ",", "."), DecimalMark::point);
}

std::string_view word_after(std::string_view line, std::string_view label) {
    const std::size_t start = line.find(label);
    const std::string_view rest =
        start == std::string_view::npos ? "" : trimmed(line.substr(start + label.size()));
    return rest.substr(0, rest.find_first_of(" \t"));
}

} // namespace fuselab::bench::imported
