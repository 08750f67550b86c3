// --dry-run: the cells of a request and what they will cost. It builds, starts and stores nothing.
#pragma once

#include "bench/report/json_values.hpp"
#include "bench/run/request.hpp"

#include <filesystem>

namespace fuselab::bench {

/// Earlier runs in the database, if there is one, sharpen the estimate.
Answer dry_run(const RunRequest& request, const std::filesystem::path& database);

} // namespace fuselab::bench
