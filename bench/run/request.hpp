// All that a user can say about a run, and the flags and profile keys that say it.
#pragma once

#include "bench/arms/arm_request.hpp"
#include "bench/checks/options.hpp"
#include "bench/config/matrix.hpp"
#include "bench/measure/schedule/timing_options.hpp"
#include "bench/run/fleet/options.hpp"
#include "bench/trace/options.hpp"

#include <string>
#include <vector>

namespace fuselab::bench {

struct RunRequest {
    std::string title;
    ArmRequest arms;
    std::vector<std::string> ablated; // fusions, or "all"
    Matrix matrix;
    TimingOptions timing;
    CensusOptions census;
    CheckOptions checks;
    FleetOptions fleet;
    bool can_resume = true;  // not where its settings alone would not make it again, as in a sandbox
    std::string timed_cases; // of test-backend-ops: a regular expression, or empty for all
};

Options run_options(RunRequest& request);

/// The request with its defaults filled in. Throws for what is wrong with it, before anything is built or
/// made.
RunRequest completed(RunRequest request);

/// Those of a command's settings that are a run's own, and not how it is printed or stored.
std::vector<std::string> run_settings(std::vector<std::string> settings);

/// The completed request that such settings make.
RunRequest request_of(std::span<const std::string> settings);

} // namespace fuselab::bench
