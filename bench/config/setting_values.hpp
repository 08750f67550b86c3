// Reads the values of a cell's settings as they are typed.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/settings.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// One value, or those of a range.
std::vector<Value> parse_values(const SettingDefinition& setting, const std::string& text);

/// Where nothing is swept. Throws for a range.
Value parse_value(const SettingDefinition& setting, const std::string& text);

/// What both arms are told when the user says nothing.
std::optional<Value> pinned_value(const SettingDefinition& setting);

/// Its flag and profile key.
Option option_of(const SettingDefinition& setting, Apply apply, Arity arity);

/// The value of a setting that the lab does not know: a boolean or a number where it reads as one, else text.
Value parse_free_value(const std::string& text);

} // namespace fuselab::bench
