// Operations on history that make no checkout: where a change starts, and the change applied somewhere else.
#pragma once

#include "bench/arms/build/repository.hpp"

namespace fuselab::bench::builder {

struct Branch {
    std::string name;
    std::string commit;
};

struct ForkPoint {
    std::string commit;
    std::string branch; // the one that it is the merge-base with
};

/// The newest merge-base of `tip` with the main branches, local and remote, and with `further`; failing
/// those, with HEAD. It is `tip` itself only when all of them contain it. Empty when they share no history
/// with it.
std::optional<ForkPoint> fork_point(const Repository& repository, const std::string& tip,
                                    std::vector<Branch> further);

/// A commit of `diff` on top of `parent`, merged three-way where the diff names its blobs. Throws Error,
/// naming the file, when it does not apply.
std::string apply_diff(const Repository& repository, const std::string& parent, const std::string& diff);

/// The change from `start` to `tip`, applied on top of `parent`.
std::string transplant(const Repository& repository, const std::string& start, const std::string& tip,
                       const std::string& parent);

} // namespace fuselab::bench::builder
