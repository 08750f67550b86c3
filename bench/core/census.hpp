// Launch counts by kernel, and what became of the expectations about them.
#pragma once

#include "bench/core/names.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace fuselab::bench {

/// Kernel name, with its template arguments, to whole launches.
using LaunchCounts = std::map<std::string, std::int64_t>;

/// Kernel name to the device's nanoseconds in all its launches. Traced, so never the ground of a verdict.
using KernelTimes = std::map<std::string, std::int64_t>;

/// One arm's launches in one cell.
struct Census {
    std::string source;     // who counted: "cupti", "worker" (its own dispatch counts), "log"
    std::int64_t steps = 1; // the decoded tokens or prompts that the counts cover
    LaunchCounts launches;
    std::optional<bool> matches_own_counts; // CUPTI's against the arm's own, where it keeps any
    KernelTimes times;                      // of every kernel in `launches`, or empty

    bool operator==(const Census&) const = default;
};

enum class ExpectationStatus { holds, fails, not_counted };

constexpr std::array<std::string_view, 3> names_of(ExpectationStatus) {
    return {"holds", "fails", "not_counted"};
}

struct ExpectationResult {
    std::size_t patch_arm = 0; // an index into Run::arms
    std::string text;          // "fires add_rms_norm_f32"
    ExpectationStatus status = ExpectationStatus::not_counted;
    std::string detail; // one line of evidence

    bool operator==(const ExpectationResult&) const = default;
};

} // namespace fuselab::bench
