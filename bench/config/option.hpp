// The one definition of a setting, from which come its flag, its profile key and its help.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

enum class Arity {
    toggle,   // takes no value; `--name` applies "true" and `--no-name` "false"
    one,      // the last one given counts
    many,     // each one counts; any flag replaces all of the profile's
    additive, // each one counts, the profile's first
};

/// Takes one value as typed, and throws when it is not valid.
using Apply = std::function<void(const std::string& value)>;

struct Option {
    std::string name;       // "tensor-split": the flag --tensor-split and the key tensor_split
    std::string value_name; // "RATIO", for the help
    std::string help;
    Apply apply;
    Arity arity = Arity::one;
    std::vector<std::string> aliases; // with their dashes: "-ts", "--n-prompt"
    std::string group = "Options";    // its heading in the help
    std::string implied;              // if set, what the flag means unless a number follows it
    bool takes_rules = false;         // "a=1,b=2", which a profile may write as a table
    bool goes_first = false;          // others add to what it sets, wherever they stand
    Apply confirm;                    // if set, sees each value again once all options have been applied
};

using Options = std::vector<Option>;

/// Appends `more`, under one heading of the help.
void add_group(Options& options, const std::string& heading, Options more);

struct Spelling {
    const Option* option = nullptr;
    bool negated = false; // "census" for the toggle "no-census", or the other way round
};

/// The option that a flag means: "--tensor-split", "--tensor_split", "-ts". Throws with the nearest flag.
Spelling find_flag(std::span<const Option> options, const std::string& flag);

/// The option that a profile key means, in any letter case. Throws with the nearest key.
Spelling find_key(std::span<const Option> options, const std::string& key);

struct Assignment {
    const Option* option = nullptr;
    std::string value;
    std::string origin; // for messages: "--delta", "gate.toml:3: delta"
};

/// Applies the profile's assignments and then the flags'. Flags win. Gives those that counted, as
/// "name=value".
std::vector<std::string> apply_all(std::span<const Assignment> profile, std::span<const Assignment> flags);

/// Applies again what apply_all() gave.
void apply_settings(std::span<const std::string> settings, std::span<const Option> options);

std::string_view setting_name(std::string_view setting);

} // namespace fuselab::bench
