// What the lab needs to know of the computer that it runs on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fuselab::bench {

std::string host_name();

/// Empty when the kernel does not say.
std::string processor_name();

/// The physical cores that this process may use, within its container's quota. At least 1.
int usable_cores();

/// Within its container's limit.
std::optional<std::int64_t> total_memory_bytes();

/// What can be taken without swapping, within its container's limit.
std::optional<std::int64_t> available_memory_bytes();

/// How many processes the kernel has killed for memory since it started.
std::optional<std::int64_t> out_of_memory_kills();

/// "2026-03-01T09:30:00Z".
std::string utc_now();
std::string utc_at(std::int64_t unix_seconds);

} // namespace fuselab::bench
