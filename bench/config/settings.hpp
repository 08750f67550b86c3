// The one list of a cell's settings. A new one needs its definition, and a line in docs/worker-protocol.md.
#pragma once

#include "bench/core/properties.hpp"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct SettingDefinition {
    std::string key;                  // in Settings, and in a worker's `load`
    std::string flag;                 // without its dashes
    std::vector<std::string> aliases; // llama-bench's spellings
    std::string value_name;
    std::string help;
    std::function<std::vector<Value>(const std::string&)> parse; // one value, or those of a range
    std::optional<Value> pinned; // what both arms are told when the user says nothing

    /// Where nothing is swept. Throws for a range.
    [[nodiscard]] Value parse_one(const std::string& text) const;
};

/// In the order in which sweeps nest, outermost first.
const std::vector<SettingDefinition>& setting_definitions();

/// The value of a setting that the lab does not know: a boolean or a number where it reads as one, else text.
Value parse_free_value(const std::string& text);

} // namespace fuselab::bench
