#include "bench/config/values.hpp"

#include "bench/core/limits.hpp"
#include "bench/system/command.hpp"
#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace fuselab::bench {
namespace {

Error not_a(std::string_view text, std::string_view expected) {
    return {ErrorKind::bad_input, fmt::format("'{}' is not {}", excerpt(text), expected)};
}

/// Takes the front of `text` up to `end`.
std::string_view take(std::string_view& text, std::size_t end) {
    const std::string_view front = text.substr(0, end);
    text.remove_prefix(front.size());
    return trimmed(front);
}

} // namespace

std::vector<std::string> split_list(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (const std::string_view item : items_of(text, separator)) {
        if (parts.emplace_back(item).empty()) {
            throw Error(ErrorKind::bad_input, fmt::format("a value is missing in '{}'", text));
        }
    }
    return parts;
}

bool parse_switch(std::string_view text) {
    const std::string word = lower_case(trimmed(text));
    if (word == "on" || word == "true" || word == "yes" || word == "1") {
        return true;
    }
    if (word == "off" || word == "false" || word == "no" || word == "0") {
        return false;
    }
    throw not_a(text, "on or off");
}

int parse_integer(std::string_view text, int lowest, int highest) {
    const auto number = as_number<int>(trimmed(text));
    if (!number || *number < lowest || *number > highest) {
        throw not_a(text, highest == std::numeric_limits<int>::max()
                              ? fmt::format("a whole number of at least {}", lowest)
                              : fmt::format("a whole number from {} to {}", lowest, highest));
    }
    return *number;
}

std::vector<int> parse_range(std::string_view text, int lowest, int highest) {
    text = trimmed(text);
    const std::size_t dash = text.find('-', 1);
    if (dash == std::string_view::npos) {
        return {parse_integer(text, lowest, highest)};
    }
    const std::size_t sign = std::min(text.find_first_of("+*", dash), text.size());
    const bool multiplies = text.substr(sign).starts_with('*');
    try {
        const int first =
            parse_integer(text.substr(0, dash), multiplies ? std::max(lowest, 1) : lowest, highest);
        const int last = parse_integer(text.substr(dash + 1, sign - dash - 1), first, highest);
        const int step = sign == text.size() ? 1 : parse_integer(text.substr(sign + 1), multiplies ? 2 : 1);
        std::vector<int> values;
        for (std::int64_t value = first; value <= last; value = multiplies ? value * step : value + step) {
            values.push_back(static_cast<int>(value));
            require_bearable_list(values.size());
        }
        return values;
    } catch (const Error& error) {
        throw error.within(fmt::format("the range '{}'", text));
    }
}

void require_bearable_list(std::size_t values) {
    require_at_most(values, 10'000, "it", "values");
}

double parse_number(std::string_view text) {
    std::string plain(trimmed(text));
    const std::size_t comma = plain.find(',');
    if (comma != std::string::npos && plain.size() - comma == 4 && !plain.starts_with("0,")) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the comma in '{}' may mark thousands or decimals", text),
                    "write it with a decimal point or with no mark");
    }
    std::ranges::replace(plain, ',', '.');
    const auto number = as_number<double>(plain);
    if (!number || !std::isfinite(*number)) {
        throw not_a(text, "a number");
    }
    return *number;
}

double parse_percent(std::string_view text) {
    text = trimmed(text);
    const double percent = parse_number(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
    if (percent <= 0 || percent >= 100) {
        throw not_a(text, "a percentage above 0 and below 100");
    }
    return percent;
}

double parse_seconds(std::string_view text) {
    static const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1},    {"sec", 1},  {"m", 60},
                                                     {"min", 60},  {"h", 3600}, {"d", 86400}};
    constexpr std::string_view digits = "0123456789.,";
    double seconds = 0;
    for (std::string_view rest = trimmed(text); !rest.empty();) {
        const std::string_view number = take(rest, rest.find_first_not_of(digits));
        const std::string name = lower_case(take(rest, rest.find_first_of(digits)));
        const auto unit = units.find(name.empty() && seconds == 0 ? "s" : name);
        if (number.empty() || unit == units.end()) {
            throw not_a(text, "a time such as 90s, 10m or 1h30m");
        }
        seconds += parse_number(number) * unit->second;
    }
    if (seconds <= 0) {
        throw not_a(text, "a time above 0");
    }
    return seconds;
}

std::string expand_home(const std::string& path) {
    const auto home = environment_value("HOME");
    return home && (path == "~" || path.starts_with("~/")) ? *home + path.substr(1) : path;
}

Apply into(bool& target) {
    return [&target](const std::string& text) { target = parse_switch(text); };
}

Apply into(std::string& target) {
    return [&target](const std::string& text) { target = text; };
}

Apply into(std::optional<std::string>& target) {
    return [&target](const std::string& text) { target = text; };
}

Apply into(std::vector<std::string>& target) {
    return [&target](const std::string& text) { target.push_back(text); };
}

Apply for_each_part(Apply apply) {
    return [apply = std::move(apply)](const std::string& text) {
        const std::vector<std::string> parts = split_list(text);
        const auto is_digit_group = [](const std::string& part) {
            return part.size() == 3 && part.front() == '0' && std::ranges::all_of(part, is_digit);
        };
        if (std::any_of(parts.begin() + 1, parts.end(), is_digit_group)) {
            throw Error(ErrorKind::bad_input, fmt::format("the comma in '{}' would sweep", excerpt(text)),
                        "write numbers with no thousands separator");
        }
        std::ranges::for_each(parts, apply);
    };
}

} // namespace fuselab::bench
