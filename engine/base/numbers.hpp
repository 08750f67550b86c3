// Reads numbers as programs write them: no sign but a minus, no spaces, and a decimal point in any locale.
#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string_view>

namespace fuselab {

/// Takes the number off the front of `text`. Empty, with `text` as it was, when none is there or it does not
/// fit.
template <class Number>
std::optional<Number> take_number(std::string_view& text) {
    Number number{};
    const char* const first = std::to_address(text.begin());
    const auto [stop, error] = std::from_chars(first, first + text.size(), number);
    if (error != std::errc{}) {
        return std::nullopt;
    }
    text.remove_prefix(stop - first);
    return number;
}

/// Whatever follows it.
template <class Number>
std::optional<Number> leading_number(std::string_view text) {
    return take_number<Number>(text);
}

/// Empty unless the text is a number and nothing else.
template <class Number>
std::optional<Number> as_number(std::string_view text) {
    const std::optional<Number> number = take_number<Number>(text);
    return text.empty() ? number : std::nullopt;
}

} // namespace fuselab
