// What the parts of the preloaded library share: the ledger, the timer, and the two ways in which calls reach
// them.
#pragma once

#include "bench/trace/level_zero/timer.hpp"

#include <dlfcn.h>
#include <layers/zel_tracing_api.h>

namespace fuselab::bench::level_zero {

inline constexpr const char* replayed_graph = "replayed a Level Zero graph, whose kernels cannot be traced";
inline constexpr const char* swapped_kernels = "swapped the kernels of a recorded command list";

/// They outlive every exit handler.
Ledger& ledger();
Timer& timer();

/// Null when the loader is older than the function.
template <class Function>
Function* loader_function(void* loader, const std::string& name) {
    return reinterpret_cast<Function*>(dlsym(loader, name.c_str()));
}

/// Has the tracing layer report each call that bears on launches. False if it refuses one.
bool register_callbacks(void* loader, zel_tracer_handle_t tracer);

/// How many calls the tracing layer has reported on this thread.
std::uint64_t calls_traced_on_this_thread();

/// A function that the program takes straight from the driver bypasses the tracing layer. This returns what
/// to hand out in its place: a wrapper if it launches kernels, and otherwise the function itself.
void* watched_extension(const std::string& name, void* function);

} // namespace fuselab::bench::level_zero
