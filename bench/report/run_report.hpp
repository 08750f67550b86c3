// A stored run for people and for programs. Each section is a function, and is empty when it has nothing to
// say.
#pragma once

#include "bench/core/run.hpp"
#include "bench/report/document.hpp"

#include <nlohmann/json_fwd.hpp>

namespace fuselab::bench {

enum class Detail {
    screen, // what fits one screen, for a usual run
    full,
};

Document run_document(const Run& run, Detail detail);

nlohmann::ordered_json run_json(const Run& run);

/// The arms, what differs between them, the model and the device.
Document arms_section(const Run& run, Detail detail);

/// Those that all cells share, and that are not the default.
std::string unusual_settings(const Run& run);

Paragraph warnings_of(const Run& run);

/// A row for each cell.
Document speed_section(const Run& run);

/// A row for each fusion, when the run adds single fusions to none and removes them from all.
Document ablation_section(const Run& run);

/// The kernels whose counts changed, and the expectations.
Document launches_section(const Run& run, Detail detail);

Document failures_section(const Run& run, Detail detail);

/// The schedule, both series of a trimmed cell, and how far stalls were searched for.
Document method_section(const Run& run, Detail detail);

void append(Document& document, Document more);

} // namespace fuselab::bench
