// Reads the values of options as people type them. Each function throws bad input that says what it expected.
#pragma once

#include "bench/config/option.hpp"

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// The parts between separators, each without the spaces around it. None may be empty.
std::vector<std::string> split_list(std::string_view text, char separator = ',');

/// on, true, yes or 1; off, false, no or 0.
bool parse_switch(std::string_view text);

int parse_integer(std::string_view text, int lowest, int highest = std::numeric_limits<int>::max());

/// One whole number, or a range of them as llama-bench has it: "0-4", "16-64+16" or "8-32*2". The last number
/// is a bound, which the steps need not meet.
std::vector<int> parse_range(std::string_view text, int lowest, int highest);

/// Throws when one option has gathered more values than any sweep could use.
void require_bearable_list(std::size_t values);

/// Finite, with a decimal point or a decimal comma.
double parse_number(std::string_view text);

/// Above 0 and below 100, with or without "%".
double parse_percent(std::string_view text);

/// "90", "90s", "10m", "1.5h", "1h30m", "500ms". Above 0.
double parse_seconds(std::string_view text);

/// With a leading "~/" replaced, which no shell does inside "dir:~/build" or a profile.
std::string expand_home(const std::string& path);

// The usual things to do with a value. The target must outlive the option.
Apply into(bool& target);
Apply into(std::string& target);
Apply into(std::optional<std::string>& target);
Apply into(std::vector<std::string>& target);

template <class Integer>
Apply into(Integer& target, int lowest, int highest = std::numeric_limits<int>::max()) {
    return [&target, lowest, highest](const std::string& text) {
        target = parse_integer(text, lowest, highest);
    };
}

/// Applies each part of "a,b,c".
Apply for_each_part(Apply apply);

} // namespace fuselab::bench
