#include "bench/config/profile.hpp"

#include "bench/config/values.hpp"
#include "bench/core/cell.hpp"
#include "bench/core/encoding.hpp"
#include "bench/core/limits.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace fuselab::bench {
namespace {

/// toml++ limits the nesting of brackets, but overflows the stack on a key a.b.c of many more parts than
/// this.
constexpr std::size_t most_dots = 10'000;

std::string remedy_for(std::string_view line, std::string_view fault) {
    if (contains(fault, "redefine")) {
        return "give each key once, with a list for several values";
    }
    if (contains(line, "\\")) {
        return "put a text with backslashes in single quotes";
    }
    if (std::ranges::any_of(std::array{"“", "”", "‘", "’"},
                            [&](auto quote) { return contains(line, quote); })) {
        return "use straight quotes";
    }
    if (contains(line, "\u00A0")) {
        return "type a plain space in place of the no-break space";
    }
    return R"(write each line as key = "text", key = 0.5, key = true or key = [1, 2])";
}

Error invalid_toml(const toml::parse_error& error, std::string_view text, const std::string& file) {
    const std::vector<std::string_view> lines = split(text, "\n");
    const std::size_t number = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
    const std::string_view line = trimmed(lines[number - 1]);
    return {ErrorKind::bad_input,
            fmt::format("{}:{}: not valid TOML: {} ({})", file, number, excerpt(line), error.description()),
            remedy_for(line, error.description())};
}

/// Errors name `file` and the line.
toml::table parse_toml(std::string_view bytes, const std::string& file) {
    const std::string text = replaced(replaced(written_text(bytes, file), "\r\n", "\n"), "\r", "\n");
    if (trimmed(text).empty()) {
        throw Error(ErrorKind::bad_input, file + " is empty");
    }
    require_at_most(std::ranges::count(text, '.'), most_dots, file, "dots");
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        throw invalid_toml(error, text, file);
    }
}

std::string scalar_text(const toml::node& node) {
    if (const auto* text = node.as_string()) {
        return text->get();
    }
    if (const auto* integer = node.as_integer()) {
        return std::to_string(integer->get());
    }
    if (const auto* number = node.as_floating_point()) {
        return fmt::format("{}", number->get());
    }
    if (const auto* on = node.as_boolean()) {
        return on->get() ? "true" : "false";
    }
    throw Error(ErrorKind::bad_input, "expected text, a number, true or false");
}

std::vector<std::string> pairs_in(const toml::table& table) {
    std::vector<std::string> pairs;
    for (const auto& [name, value] : table) {
        pairs.push_back(fmt::format("{}={}", name.str(), scalar_text(value)));
    }
    return pairs;
}

/// A table in a list, as [[exclude]] makes, is one value: "a=1,b=2".
std::vector<std::string> values_of(const toml::node& node, const Option& option, bool is_in_list) {
    const toml::table* table = node.as_table();
    if (table != nullptr && is_in_list && option.takes_rules) {
        return {fmt::to_string(fmt::join(pairs_in(*table), ","))};
    }
    if (table != nullptr && !is_in_list && option.arity == Arity::additive) {
        return pairs_in(*table);
    }
    return {scalar_text(node)};
}

/// All that follows [env] belongs to it, so a key added at the end of the file would become a variable.
void refuse_stray_keys(const toml::table& table, std::string_view heading, const std::string& file,
                       std::span<const Option> options) {
    for (const auto& entry : table) {
        const std::string name = replaced(entry.first.str(), "_", "-");
        if (std::ranges::count(options, name, &Option::name) > 0) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{}:{}: {} stands below [{}], which makes it part of that", file,
                                    entry.first.source().begin.line, entry.first.str(), heading),
                        fmt::format("move it above, or write {} = [\"{}=...\"] if that is meant", heading,
                                    entry.first.str()));
        }
    }
}

void add_assignments(std::vector<Assignment>& assignments, const toml::key& key, const toml::node& node,
                     const std::string& file, std::span<const Option> options) {
    std::string origin = fmt::format("{}:{}", file, key.source().begin.line);
    try {
        const Spelling spelling = find_key(options, std::string(key.str()));
        const Option& option = *spelling.option;
        origin += fmt::format(": {}", key.str());
        if (std::ranges::count(assignments, &option, &Assignment::option) > 0) {
            throw Error(ErrorKind::bad_input, "it is already set under another spelling");
        }
        const auto add = [&](const toml::node& element) {
            origin = fmt::format("{}:{}: {}", file, element.source().begin.line, key.str());
            for (const std::string& value : values_of(element, option, node.is_array())) {
                assignments.push_back(
                    {&option, spelling.negated ? (parse_switch(value) ? "false" : "true") : value, origin});
            }
        };
        if (!node.is_array()) {
            add(node);
        } else if (option.arity == Arity::one || option.arity == Arity::toggle) {
            throw Error(ErrorKind::bad_input, "it takes one value, not a list");
        } else {
            std::ranges::for_each(*node.as_array(), add);
        }
    } catch (const Error& error) {
        throw error.within(origin);
    }
}

constexpr const char* shipped_folder = "share/fuselab/profiles";

std::string file_of_profile(const std::string& typed) {
    if (lower_case(typed).ends_with(".gguf") || is_synthetic(typed)) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a model, not a profile", typed),
                    "put -m before it");
    }
    if (typed.ends_with("llama-bench") || typed.ends_with("llama-batched-bench")) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a program, not a profile", typed),
                    "keep its flags, and name its build in its place, as in --patch dir:build");
    }
    if (typed.find_first_of("./") != std::string::npos) {
        return typed;
    }
    if (const auto shipped = find_support_file(fmt::format("{}/{}.toml", shipped_folder, typed))) {
        return *shipped;
    }
    if (std::error_code absent; !std::filesystem::exists(typed, absent)) {
        throw unknown_name("profile", typed, shipped_profiles());
    }
    return typed;
}

} // namespace

std::vector<Assignment> parse_profile(std::string_view text, const std::string& file,
                                      std::span<const Option> options) {
    const toml::table table = parse_toml(text, file);
    std::vector<const toml::key*> keys;
    for (const auto& [key, node] : table) {
        keys.push_back(&key);
    }
    std::ranges::sort(keys, {}, [](const toml::key* key) { return key->source().begin.line; });

    std::vector<Assignment> assignments;
    for (const toml::key* key : keys) {
        const toml::node& node = *table.get(*key);
        add_assignments(assignments, *key, node, file, options);
        const toml::table* section = node.as_table();
        if (section != nullptr && !section->is_inline() && !assignments.empty() &&
            !assignments.back().option->takes_rules) {
            refuse_stray_keys(*section, key->str(), file, options);
        }
    }
    return assignments;
}

std::vector<Assignment> read_profile(const std::string& typed, std::span<const Option> options) {
    constexpr std::size_t limit_bytes = 1U << 20U;
    const std::string file = file_of_profile(typed);
    return parse_profile(read_file(file, limit_bytes), file, options);
}

std::vector<std::string> shipped_profiles() {
    std::vector<std::string> names;
    if (const auto folder = find_support_file(shipped_folder)) {
        for (const std::filesystem::path& file : std::filesystem::directory_iterator(*folder)) {
            names.push_back(file.stem());
        }
    }
    std::ranges::sort(names);
    return names;
}

} // namespace fuselab::bench
