// The host memory that a running program holds, with all that it has started.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace fuselab::bench {

struct ProcessMemory {
    std::int64_t peak_bytes = 0;    // resident, so with the mapped files that it has read
    std::int64_t private_bytes = 0; // resident now, without them
};

/// Empty when the process has ended.
std::optional<ProcessMemory> memory_of_process(pid_t pid);

} // namespace fuselab::bench
