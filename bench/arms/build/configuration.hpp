// How every arm of a run is configured: the user's options, those of the --like folder, and the toolchain.
#pragma once

#include "bench/arms/build/cmake_cache.hpp"
#include "bench/arms/build/options.hpp"
#include "bench/arms/build/repository.hpp"

#include <set>

namespace fuselab::bench::builder {

struct Configuration {
    std::string generator;
    std::filesystem::path project; // the folder of the top CMakeLists.txt, from the repository's root
    CMakeVariables variables;
    std::set<std::string> typed; // the names that the user gave with -D
    bool adds_ccache = false;
    std::filesystem::path like_build; // these three are empty without --like
    std::filesystem::path like_root;  // the checkout that the folder was configured from
    std::string like_project;
    std::string toolchain_identity;
    std::string identity; // of its stage: as it was given, whichever variables prove to be defaults

    /// Those of the variables that someone else needs to build the same, as cmake takes them.
    [[nodiscard]] std::vector<std::string> choices() const;
    /// Equal for configurations that compile the same code from the same tree.
    [[nodiscard]] std::string identity_of_arms() const;

    /// What cmake is given. A value that points into the user's checkout or build folder is turned to the
    /// same place in `source` or `build`.
    [[nodiscard]] std::vector<std::string> arguments(const std::filesystem::path& source,
                                                     const std::filesystem::path& build) const;
};

/// `tree` is one of those to be built.
Configuration configure(const Repository& repository, const std::string& tree, const BuildOptions& options);

/// Writes the file by which arguments() aligns the code.
void prepare_build_folder(const std::filesystem::path& build);

} // namespace fuselab::bench::builder
