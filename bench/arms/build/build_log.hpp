// Finds what matters in the output of CMake, the build tool and the compilers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::builder {

/// The first error of a compiler, the linker or CMake, on one line; failing those, the last line.
std::string first_error(std::string_view log);

/// The line that shows the machine at fault and not the code: a full disk, or a compiler killed for memory.
std::optional<std::string> machine_trouble(std::string_view log);

/// The variables given with -D that CMake says the project never read.
std::vector<std::string> unused_variables(std::string_view log);

/// "12/340" of Ninja's "[12/340] Building ...", or "45%" of Make's line.
std::optional<std::string_view> progress_in(std::string_view line);

} // namespace fuselab::bench::builder
