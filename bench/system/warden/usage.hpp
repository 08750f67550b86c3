// What a confined program takes of the machine, with all that it has started. It is measured from outside:
// an ordinary user may have no control group to set limits in, and a limit on address space stops CUDA.
#pragma once

#include "bench/system/sandbox.hpp"

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace fuselab::bench {

struct ProcessUsage {
    std::vector<pid_t> processes;
    std::int64_t threads = 0;
    std::int64_t memory_bytes = 0; // without mapped files, such as a model, which the kernel can drop
};

/// Of all that descends from this process.
ProcessUsage usage_of_descendants();

/// The files in these folders, and those without a name that the processes hold open. A sparse file counts in
/// full, as a copy of it would. Empty when they cannot all be counted.
std::optional<std::int64_t> disk_bytes_of(const Sandbox::Paths& folders, const std::vector<pid_t>& processes);

} // namespace fuselab::bench
