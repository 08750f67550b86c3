// What `compare` prints. Its JSON has the keys of a run's, where they apply.
#pragma once

#include "bench/import/compare/comparison.hpp"
#include "bench/report/document.hpp"

#include <nlohmann/json_fwd.hpp>

namespace fuselab::bench {

Document document_of(const compare::Comparison& comparison);

nlohmann::ordered_json json_of(const compare::Comparison& comparison);

} // namespace fuselab::bench
