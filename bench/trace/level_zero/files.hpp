// What the preloaded library leaves in $FUSELAB_TRACE_FOLDER.
#pragma once

namespace fuselab::bench::level_zero {

/// Starts the name of a process's trace, which bench/trace/trace.hpp describes.
inline constexpr const char* trace_prefix = "level-zero-";

/// One line that says why tracing could not start, or else why it may see nothing.
inline constexpr const char* obstacle_file = "obstacle";

} // namespace fuselab::bench::level_zero
