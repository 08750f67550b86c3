// Gives one llama-bench record its meaning, under the column names of any version or fork.
#pragma once

#include "bench/import/record.hpp"
#include "bench/import/results.hpp"

namespace fuselab::bench::imported {

/// Empty, with a warning, for a row that holds no speed. Throws Error for values that contradict each other.
std::optional<SpeedRow> read_speed_row(const Record& record, std::vector<std::string>& warnings);

/// In the spelling of any version or fork.
bool is_test_name(std::string_view text);

/// The JSON name of a setting for its markdown name or flag: "fa" gives "flash_attn". Other names pass
/// through.
std::string setting_name(std::string_view written);

} // namespace fuselab::bench::imported
