// The commits that a bisection searches.
#pragma once

#include "bench/arms/build/repository.hpp"

#include <string>
#include <vector>

namespace fuselab::bench::bisect {

struct Commit {
    std::string name;
    std::string subject;
};

/// From GOOD to BAD along first parents, so that a merged branch counts as one step.
std::vector<Commit> line_of_commits(const builder::Repository& repository, const std::string& good_end,
                                    const std::string& bad_end);

} // namespace fuselab::bench::bisect
