// How much of the machine's memory can be had.
#pragma once

#include <cstddef>
#include <optional>

namespace fuselab {

/// Without swapping, and counting the page cache that the system would give up. Nothing where it does not
/// say.
std::optional<std::size_t> available_host_bytes();

} // namespace fuselab
