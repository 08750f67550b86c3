// Pairs the measurements of two files by their test and conditions. A partner is never guessed at.
#pragma once

#include "bench/core/side.hpp"
#include "bench/import/compare/measurement.hpp"

#include <set>

namespace fuselab::bench::compare {

struct Unmatched {
    Side side = Side::base;
    Measurement measurement;
    std::string reason;
};

struct Matching {
    std::vector<Both<Measurement>> pairs; // in the base file's order
    std::vector<Unmatched> unmatched;
};

/// A condition that only one file states is unknown in the other, and keeps no rows apart. Nor do `ignored`
/// ones. Throws Error when one test has over 100 different sets of conditions' names.
Matching match(const Both<std::vector<Measurement>>& files, const std::set<std::string>& ignored);

} // namespace fuselab::bench::compare
