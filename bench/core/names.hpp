// The words by which enums are shown, typed and stored. An enum joins by having `names_of(Enum)` beside it,
// which lists a word for each enumerator, in order.
#pragma once

#include "engine/base/spelling.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

template <class Enum>
concept NamedEnum = requires(Enum value) { names_of(value); };

/// For an enum whose words stand in a table of definitions.
template <class Definition, std::size_t count>
constexpr std::array<std::string_view, count> names_in(const std::array<Definition, count>& table) {
    std::array<std::string_view, count> names;
    std::ranges::transform(table, names.begin(), &Definition::name);
    return names;
}

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
    return names_of(value).at(static_cast<std::size_t>(value));
}

/// The enumerator called `name`. Throws "unknown <what> ..." when there is none.
template <NamedEnum Enum>
Enum named(std::string_view name, std::string_view what) {
    const auto names = names_of(Enum{});
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
        throw unknown_name(what, name, std::vector<std::string>(names.begin(), names.end()));
    }
    return static_cast<Enum>(found - names.begin());
}

} // namespace fuselab::bench
