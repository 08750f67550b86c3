#include "bench/config/profile.hpp"

#include "bench/config/toml_file.hpp"
#include "bench/config/values.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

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

} // namespace fuselab::bench
