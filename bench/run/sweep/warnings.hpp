// What a reader of the verdict should be told, each with what to try next.
#pragma once

#include "bench/core/run.hpp"

#include <string>
#include <vector>

namespace fuselab::bench {

std::vector<std::string> warnings_about(const Run& run);

} // namespace fuselab::bench
