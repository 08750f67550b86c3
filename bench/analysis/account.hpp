// All that `explain` says about one step: what ran, why fusions did not fire, and what to fuse next.
#pragma once

#include "bench/analysis/candidates.hpp"

namespace fuselab::bench::analysis {

/// The groups that have the same ops and kernels.
struct GroupKind {
    std::vector<std::string> ops;
    std::vector<std::string> kernels; // short names, each once, in order
    Basis basis = Basis::untraced;
    std::size_t sites = 0;
    std::size_t launches = 0;
    std::optional<double> nanoseconds;
    Id example = 0;
};

/// The members refer to each other, so it stays where it is made.
struct Account {
    /// It accounts for the `asked` patterns, and for every fusion that the step shows. Throws for a kernel's
    /// name that spells no pattern.
    Account(Step recorded, std::span<const Pattern> asked);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    const Step step;
    const Graph graph;
    const Replays replays;
    const Placement placement;
    const Costs costs;
    std::vector<GroupKind> kinds; // the dearest first
    std::vector<PatternAccount> patterns;
    std::vector<Candidate> candidates;
    Products products;

    [[nodiscard]] std::size_t nodes_that_are(Basis basis) const;
    /// Those that belong to no node, such as copies between devices.
    [[nodiscard]] std::size_t stray_launches() const;

    /// By the names of the weights that they read. Empty for a graph with no such names.
    [[nodiscard]] std::vector<std::span<const Group>> layers() const;
};

/// The replays that would tell more and have not been tried, the most telling first. Once they are in the
/// step they may show fusions that were hidden, so a further call can want more.
std::vector<Replay> replays_wanted(const Account& account);

/// What the patch's fusions should gain over the base, from the base's times alone. Empty unless both ran the
/// same graph, and the patch fuses more of it.
std::optional<Gain> predicted_gain(const Account& base, const Account& patch);

} // namespace fuselab::bench::analysis
