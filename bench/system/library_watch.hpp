// Learns which shared libraries a program really loads, from the dynamic loader's own account. That reaches
// through wrappers and scripts, takes in dlopen, and cannot miss a program that ends quickly.
#pragma once

#include "bench/core/properties.hpp"
#include "bench/system/outbox.hpp"

#include <filesystem>
#include <set>

namespace fuselab::bench {

class LibraryWatch {
public:
    /// `environment` with what makes the loader report. It slows the start a little, so never time under it.
    [[nodiscard]] EnvironmentChanges added_to(EnvironmentChanges environment) const;

    /// As the program's own reports name them, so they may name anything: see add_sums. Empty for a static
    /// program, or a wrapper that drops the environment.
    [[nodiscard]] std::set<std::filesystem::path> loaded() const;

private:
    Outbox reports_;
};

} // namespace fuselab::bench
