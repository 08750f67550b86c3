// One comparison on the real machine, from request to verdict: builds the arms, and wires the sweep to
// processes, the clock and the database.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/run.hpp"
#include "bench/run/request.hpp"

#include <filesystem>
#include <functional>
#include <span>

namespace fuselab::bench {

/// How a run was asked for, which is stored with it, and where.
struct RunContext {
    std::vector<std::string> command_line; // from "fuselab" on
    std::vector<std::string> settings;     // "name=value" for each option that counted, a profile's too
    std::filesystem::path database;
    bool is_unattended = false; // see Rig
    std::function<void(const Arm&, const Load&, const SelfTiming&)>
        on_timed; // may be called from several threads
};

/// Told after each round, with the indices of its cells.
using RoundListener = std::function<void(const Run&, std::span<const std::size_t>)>;

/// Takes a completed request, and gives the run as it is stored. After Ctrl-C that is what was measured so
/// far.
Run run_comparison(const RunRequest& request, const RunContext& context, const RoundListener& listener = {});

/// The same for a stored run, which the caller has claimed. Throws when its arms or models have changed.
Run resume_comparison(Run run, const std::filesystem::path& database);

} // namespace fuselab::bench
