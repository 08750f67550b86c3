// Tells what the user chose in a --like folder from what the project would have chosen anyway. CMake's cache
// holds both alike, and passing a default on would undo a patch that changes it.
#pragma once

#include "bench/arms/build/configuration.hpp"
#include "bench/arms/build/sources.hpp"

#include <span>

namespace fuselab::bench::builder {

/// Takes every variable from the configuration that one of the sources would arrive at by itself. The first
/// source is the base, if there is one.
void keep_only_choices(Configuration& configuration, const Repository& repository,
                       std::span<const Source> sources, const BuildOptions& options, const Progress& progress,
                       std::vector<std::string>& warnings);

} // namespace fuselab::bench::builder
