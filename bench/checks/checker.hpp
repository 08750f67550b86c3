// Runs the checks that were asked for on the cells of a run.
#pragma once

#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace fuselab::bench {

class Checker {
public:
    /// Draws a seed unless the options have one.
    explicit Checker(CheckOptions options);

    /// Once for all cells that share these arms and this load. The checks name the first.
    std::vector<Check> check(const Pairing& pairing);

    /// What check() will first have both arms load, if it starts them at all.
    [[nodiscard]] std::optional<Load> first_load(const Pairing& pairing) const;

    /// For one of the pairing's cells, after some of its rounds.
    void check_rounds(std::vector<Check>& checks, const Pairing& pairing, const Cell& cell,
                      const Both<std::vector<Sample>>& samples) const;

private:
    std::vector<Check> check_without_server(const Pairing& pairing);

    CheckOptions options_;
    std::set<std::size_t> restarted_; // patches: their starts in later cells add to those of the first
    std::set<std::tuple<std::size_t, std::size_t, std::string>>
        ops_done_; // arms and device: no model matters
};

} // namespace fuselab::bench
