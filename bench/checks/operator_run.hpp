// One run of an arm's test-backend-ops. Its exit status and its summary pass on a filter that matches
// nothing, so only its case lines count.
#pragma once

#include "bench/core/arm.hpp"
#include "bench/import/operator_log.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct OperatorFilter {
    std::string backend;    // "CUDA0"; empty for every GPU
    std::string op;         // "RMS_NORM"; empty for all
    std::string parameters; // a regular expression; empty for all
};

struct OperatorRun {
    std::map<std::string, imported::OperatorCase> cases; // by name; the worst result where a name repeats
    std::optional<Failure> crash;                        // an abort, a signal or a hang, at whatever point
    std::string last_case;
};

/// The arm must have the program. It is given up after `silence_seconds` without output.
OperatorRun run_operator_tests(const Arm& arm, const OperatorFilter& filter, double silence_seconds);

/// A filter for just these cases, which are of one operator.
OperatorFilter filter_for(const std::string& backend, const std::vector<imported::OperatorCase>& cases);

} // namespace fuselab::bench
