// Reads the console output of llama.cpp's test-backend-ops, case by case.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

enum class CaseStatus {
    ok,
    failed,
    not_supported,
    crashed,    // the program stopped within this case
    not_tested, // skipped, or only timed or probed for support
};

constexpr std::array<std::string_view, 5> names_of(CaseStatus) {
    return {"OK", "FAIL", "not supported", "crashed", "not tested"};
}

struct OperatorCase {
    int line = 0;
    std::string backend;    // "CUDA0"; empty when the log's heading is missing
    std::string op;         // "MUL_MAT"
    std::string parameters; // "type_a=f16,m=16"
    CaseStatus status = CaseStatus::ok;
    std::string detail;                 // the diagnostic or the crash message
    std::optional<double> microseconds; // of one run, in `perf` mode
    int start = 1;                      // of the program, in a log of several

    /// "MUL_MAT(type_a=f16,m=16)"
    [[nodiscard]] std::string name() const { return op + "(" + parameters + ")"; }
};

enum class OperatorOutcome {
    passed,
    failed,     // a case or a back end failed, or the program crashed
    not_run,    // no case was tested, whatever the summary says
    unfinished, // every case so far passed, but the log ends before its summary
};

constexpr std::array<std::string_view, 4> names_of(OperatorOutcome) {
    return {"passed", "failed", "not_run", "unfinished"};
}

struct OperatorLog {
    std::vector<OperatorCase> cases;
    bool finished = false;        // it has the closing summary
    bool reports_failure = false; // a summary says FAIL
    std::string crash;            // the first assertion, GPU error or signal, even after the last case

    /// From the case lines: the summary also counts cases that a filter left out.
    [[nodiscard]] OperatorOutcome outcome() const;
};

/// Empty when the bytes hold neither a case nor a summary.
std::optional<OperatorLog> read_operator_log(std::string_view bytes);

} // namespace fuselab::bench::imported
