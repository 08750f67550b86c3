// Where a run's cells go when they do not run in its own process, one after the other.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/names.hpp"

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

enum class Transport { local, ssh, slurm };

constexpr std::array<std::string_view, 3> names_of(Transport) {
    return {"local", "ssh", "slurm"};
}

struct Destination {
    Transport transport = Transport::local;
    std::string target; // a host or a partition

    /// As typed: "ssh:box".
    [[nodiscard]] std::string name() const;
    bool operator==(const Destination&) const = default;
};

struct FleetOptions {
    std::vector<Destination> destinations;
    std::optional<int> most_jobs; // at once, at each destination
    std::vector<std::string> ssh_arguments;
    std::vector<std::string> sbatch_arguments;
    std::string remote_program;

    [[nodiscard]] bool uses_jobs() const { return !destinations.empty() || most_jobs; }
};

Options fleet_options(FleetOptions& fleet);

} // namespace fuselab::bench
