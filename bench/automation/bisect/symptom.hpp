// What a bad commit does that a good one does not, and whether a run against the good one shows it.
#pragma once

#include "bench/core/run.hpp"
#include "bench/trace/expectation.hpp"

#include <optional>
#include <variant>

namespace fuselab::bench::bisect {

/// Each expectation says what the good commit has over a bad one: "fires K" is lost where K launches less.
struct LostKernel {
    Expectation expectation;
};

struct FailedCheck {
    CheckKind kind = CheckKind::tokens;
    int cell = 0;
};

struct FailedCell {
    int cell = 0;
};

struct LostSpeed {
    int cell = 0;
    /// A commit that loses more is bad. Half of the whole loss, which is as far from both ends as can be.
    double threshold_percent = 0;
};

using Symptom = std::variant<LostKernel, FailedCheck, FailedCell, LostSpeed>;

/// From a run of the bad end against the good end. With expectations, only a lost kernel is looked for.
std::optional<Symptom> symptom_in(const Run& ends, std::span<const Expectation> expectations);

enum class Mark { good, bad, skipped };

constexpr std::array<std::string_view, 3> names_of(Mark) {
    return {"good", "bad", "skipped"};
}

struct Reading {
    Mark mark = Mark::skipped;
    std::string evidence;
};

/// Of the run's patch. One that does not build, or cannot tell, is skipped.
Reading read(const Run& run, const Symptom& symptom);

/// "lost speed in tg128".
std::string describe(const Symptom& symptom, const Run& ends);

} // namespace fuselab::bench::bisect
