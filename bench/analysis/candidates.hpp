// What is worth fusing next. Candidates overlap, so their gains do not add up.
#pragma once

#include "bench/analysis/causes.hpp"
#include "bench/analysis/gains.hpp"

namespace fuselab::bench::analysis {

enum class Opening {
    chain,               // neighbours that feed each other
    shared_activation,   // products that read one activation, in one launch
    repeated_conversion, // the same, but only converting it once
    blocked,             // a fusion that this build has, where it did not fire
};

constexpr std::array<std::string_view, 4> names_of(Opening) {
    return {"chain", "shared_activation", "repeated_conversion", "blocked"};
}

struct Candidate {
    Opening kind = Opening::chain;
    std::vector<std::string> ops;
    std::size_t sites = 0;
    Id example = 0;
    Saving saving;
    std::optional<Gain> gain;
    std::optional<double> seconds_to_resolve; // the low end of the gain
    bool was_asked = false;
};

/// The largest saving first: of time where launches were timed, else of launches.
std::vector<Candidate> candidates_in(const Graph& graph, const Placement& placement, const Costs& costs,
                                     std::span<const PatternAccount> accounts);

struct Products {
    std::size_t count = 0;
    std::size_t activations = 0; // distinct ones
    std::size_t conversions = 0; // launches
};

Products products_in(const Graph& graph, const Placement& placement, const Costs& costs);

} // namespace fuselab::bench::analysis
