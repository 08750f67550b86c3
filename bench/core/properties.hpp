// Named plain values, for sets that are open: a cell's settings, the facts of an arm, the figures of a check.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace fuselab::bench {

using Value = std::variant<bool, std::int64_t, double, std::string>;
using Properties = std::map<std::string, Value, std::less<>>;

/// The value under `key`, when there is one and it is a T.
template <class T>
std::optional<T> find(const Properties& properties, std::string_view key) {
    const auto found = properties.find(key);
    if (found == properties.end() || !std::holds_alternative<T>(found->second)) {
        return std::nullopt;
    }
    return std::get<T>(found->second);
}

/// The name of a property whose values are T.
template <class T>
struct Key {
    const char* key;
};

template <class T>
std::optional<T> find(const Properties& properties, const Key<T>& named) {
    return find<T>(properties, named.key);
}

template <class T>
bool has(const Properties& properties, const Key<T>& named) {
    return properties.contains(named.key);
}

/// As people read it: "on", "512", "0.25", "f16".
std::string to_text(const Value& value);

/// Variable to value. No value means that the variable is unset.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

} // namespace fuselab::bench
