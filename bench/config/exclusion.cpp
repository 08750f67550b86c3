#include "bench/config/exclusion.hpp"

#include "bench/config/setting_values.hpp"
#include "bench/config/values.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

const AnySetting* setting_called(const std::string& typed) {
    std::string flag = lower_case(typed);
    std::ranges::replace(flag, '_', '-');
    for (const AnySetting& setting : setting::all) {
        const auto is_alias = [&](std::string_view alias) {
            return !alias.empty() && alias.substr(alias.find_first_not_of('-')) == flag;
        };
        if (flag == setting.flag || std::ranges::any_of(setting.aliases, is_alias)) {
            return &setting;
        }
    }
    return nullptr;
}

Clause parse_clause(const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not KEY=VALUE", text),
                    "write it as in test=pp*,depth=8192");
    }
    Clause clause{split_list(text.substr(0, equals)).front(), split_list(text.substr(equals + 1)).front()};
    if (const AnySetting* setting = setting_called(clause.key)) {
        clause.key = setting->key;
        if (clause.pattern.find_first_of("*?[") == std::string::npos) {
            clause.pattern = to_text(parse_value(*setting, clause.pattern)); // so that "fa=0" meets "off"
        }
    } else if (const std::string key = lower_case(clause.key); key == "model" || key == "test") {
        clause.key = key;
    }
    return clause;
}

bool holds(const Clause& clause, const Cell& cell) {
    const auto matches = [&](const std::string& text) {
        return text == clause.pattern || fnmatch(clause.pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
    };
    if (clause.key == "model") {
        return matches(cell.model) || matches(cell.model.substr(cell.model.rfind('/') + 1));
    }
    if (clause.key == "test") {
        return matches(cell.test.name());
    }
    const auto setting = cell.settings.find(clause.key);
    return setting != cell.settings.end() && matches(to_text(setting->second));
}

} // namespace

Exclusion parse_exclusion(const std::string& text) {
    Exclusion exclusion;
    std::ranges::transform(split_list(text), std::back_inserter(exclusion), parse_clause);
    return exclusion;
}

void require_known_keys(const Exclusion& exclusion, std::vector<std::string> own_keys) {
    std::vector<std::string> known = std::move(own_keys);
    known.insert(known.end(), {"model", "test"});
    std::ranges::transform(setting::all, std::back_inserter(known), &AnySetting::key);
    for (const Clause& clause : exclusion) {
        if (std::ranges::count(known, clause.key) == 0) {
            throw unknown_name("key to exclude by", clause.key, known);
        }
    }
}

bool excludes(const Exclusion& exclusion, const Cell& cell) {
    return std::ranges::all_of(exclusion, [&](const Clause& clause) { return holds(clause, cell); });
}

} // namespace fuselab::bench
