// The far end of --on and --parallel. A job sweeps one subrun, and reports on standard output.
#pragma once

#include <string>

namespace fuselab::bench {

/// The order is in `folder` for a batch job, and on standard input when that is empty.
void serve_job(const std::string& folder);

} // namespace fuselab::bench
