// Steps as JSON lines, the form of `explain --trace` and `--save-trace`; docs/explain.md describes it.
#pragma once

#include "bench/analysis/step.hpp"

#include <nlohmann/json_fwd.hpp>

#include <span>

namespace fuselab::bench::analysis {

/// At least one. Throws, naming the line, for text that is damaged or cut off.
std::vector<Step> read_steps(std::string_view text);

std::string to_lines(std::span<const Step> steps);

/// A list of the same records of leaves and nodes, as a worker is sent it or replies with it.
std::vector<Tensor> read_tensors(const nlohmann::json& records);
nlohmann::json tensor_records(std::span<const Tensor> tensors);

} // namespace fuselab::bench::analysis
