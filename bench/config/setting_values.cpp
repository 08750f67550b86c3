#include "bench/config/setting_values.hpp"

#include "bench/config/values.hpp"
#include "bench/core/device.hpp"
#include "bench/system/machine.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace fuselab::bench {
namespace {

using Values = std::vector<Value>;

Values whole_numbers(const SettingDefinition& setting, const std::string& text) {
    Values values;
    for (const int number : parse_range(text, setting.lowest, setting.highest)) {
        values.emplace_back(std::int64_t{number});
    }
    return values;
}

Values split_mode(const std::string& text) {
    const std::vector<std::string> known{"none", "layer", "row", "tensor"};
    std::string mode = lower_case(text);
    if (std::ranges::count(known, mode) == 0 && nearest_spelling(mode, known)) {
        throw unknown_name("split mode", text, known);
    }
    return {mode};
}

Values devices(const std::string& text) {
    std::vector<std::string> names = split_list(text, '/');
    std::ranges::transform(names, names.begin(), usual_spelling);
    return {lower_case(text) == "none" ? "CPU" : fmt::to_string(fmt::join(names, "/"))};
}

Values shares(const std::string& text) {
    std::string joined = text;
    std::ranges::replace(joined, ';', '/'); // llama-bench takes both
    const std::vector<std::string> parts = split_list(joined, '/');
    const auto is_negative = [](const std::string& part) { return parse_number(part) < 0; };
    const auto is_zero = [](const std::string& part) { return parse_number(part) == 0; };
    if (std::ranges::any_of(parts, is_negative) || std::ranges::all_of(parts, is_zero)) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a split", text),
                    "give each device a share of 0 or more, as in 3/1");
    }
    return {fmt::to_string(fmt::join(parts, "/"))};
}

Values overrides(const std::string& text) {
    if (lower_case(text) == "none") {
        return {std::string()};
    }
    for (const std::string& rule : split_list(text, ';')) {
        const std::size_t equals = rule.rfind('=');
        if (equals == 0 || equals == std::string::npos || equals + 1 == rule.size()) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not PATTERN=BUFFER", rule),
                        "write it as exps=CPU, with a semicolon between rules");
        }
    }
    return {text};
}

} // namespace

Values parse_values(const SettingDefinition& setting, const std::string& text) {
    switch (setting.syntax) {
    case Syntax::whole_number:
        return whole_numbers(setting, text);
    case Syntax::on_or_off:
        return {parse_switch(text)};
    case Syntax::on_off_or_auto:
        return {lower_case(text) == setting::automatic ? Value(lower_case(text)) : Value(parse_switch(text))};
    case Syntax::file: // whether it is there is for the machine that runs the arm to say
        return {lower_case(text) == "none" ? std::string() : std::string(expand_home(text))};
    case Syntax::overrides:
        return overrides(text);
    case Syntax::text:
        return {text};
    case Syntax::word: // forks have cache types of their own, so each arm judges it
        return {lower_case(text)};
    case Syntax::split_mode:
        return split_mode(text);
    case Syntax::devices:
        return devices(text);
    case Syntax::shares:
        return shares(text);
    }
    throw std::logic_error("a setting has no syntax");
}

Value parse_value(const SettingDefinition& setting, const std::string& text) {
    const Values values = parse_values(setting, text);
    if (values.size() > 1) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a range", text), "give one value here");
    }
    return values.front();
}

std::optional<Value> pinned_value(const SettingDefinition& setting) {
    if (setting.pinned.empty()) {
        return std::nullopt;
    }
    return setting.pinned == setting::every_core ? Value(std::int64_t{usable_cores()})
                                                 : parse_value(setting, std::string(setting.pinned));
}

Option option_of(const SettingDefinition& setting, Apply apply, Arity arity) {
    Option option{std::string(setting.flag),
                  std::string(setting.value_name),
                  std::string(setting.help),
                  std::move(apply),
                  arity,
                  {setting.aliases.begin(), setting.aliases.end()}};
    std::erase(option.aliases, "");
    if (const std::optional<Value> pinned = pinned_value(setting)) {
        option.help += fmt::format(" [{}]", to_text(*pinned));
    }
    return option;
}

Value parse_free_value(const std::string& text) {
    if (text == "true" || text == "false") {
        return text == "true";
    }
    if (const auto integer = as_number<std::int64_t>(text)) {
        return *integer;
    }
    if (const auto real = as_number<double>(text); real && std::isfinite(*real)) {
        return *real;
    }
    return text;
}

} // namespace fuselab::bench
