// What the arms cost beside their speed: memory, its growth, the wait before the first answer, and energy.
#pragma once

#include "bench/report/run_report.hpp"

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace fuselab::bench {

/// On the screen, each patch's biggest material change of each kind. In full, all that was measured.
Document cost_section(const Run& run, Detail detail);

/// For the headline: "device memory 4.9 GB → 7.9 GB, load 1.1 s → 3.1 s". Empty when nothing changed
/// materially.
std::string cost_news(const Run& run);

/// Every kind, with "base", "patch" and "material". What is unknown is null.
nlohmann::ordered_json costs_json(const Cell& cell);

} // namespace fuselab::bench
