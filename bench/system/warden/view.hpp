// What a confined program sees of the machine, as the arguments of bubblewrap.
#pragma once

#include "bench/system/sandbox.hpp"

#include <filesystem>
#include <string>
#include <vector>

namespace fuselab::bench {

/// From "bwrap" to its last option. `root` is an empty folder that becomes "/", so that /tmp, the home folder
/// and whatever else the program makes lie in it.
std::vector<std::string> bubblewrap_arguments(const Sandbox& sandbox, const Sandbox::Paths& writable,
                                              const std::filesystem::path& root);

} // namespace fuselab::bench
