// One model, test and choice of settings that two arms run, with all that was measured of it.
#pragma once

#include "bench/core/census.hpp"
#include "bench/core/cost.hpp"
#include "bench/core/failure.hpp"
#include "bench/core/plan.hpp"
#include "bench/core/settings.hpp"
#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"

#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace fuselab::bench {

struct Test {
    int prompt = 0;        // tokens processed as a prompt
    int generate = 0;      // tokens decoded after that
    std::string benchmark; // in place of both: a Google Benchmark's name, or "command"

    [[nodiscard]] int tokens() const { return prompt + generate; }
    /// "pp512", "tg128", "pp512+tg128", or the benchmark.
    [[nodiscard]] std::string name() const;
    /// "tokens/s", or "seconds" for a benchmark.
    [[nodiscard]] std::string unit() const;
    bool operator==(const Test&) const = default;
};

/// Under the keys of the worker protocol's `load`. Whole numbers are std::int64_t; what is absent is the
/// arm's choice.
using Settings = Properties;

/// Whether a model, as typed, is one of the seeded random ones and not a file.
bool is_synthetic(std::string_view model);

/// The work that each arm was timed on, in tokens or runs. A stall that is rarer has had no chance to show.
struct Exposure {
    double in_all = 0;
    double in_one_start = 0; // the longest
};

struct Cell {
    int id = 0;             // from 1, in the order asked for
    Both<std::size_t> arms; // indices into Run::arms
    std::string model;      // as typed; empty for a command or a benchmark
    Test test;
    Settings settings;
    bool is_control = false; // its model is one that the patch should leave alone

    Both<Properties> loaded; // each arm's reply to `load`; see namespace `reported`
    Both<ArmCosts> costs;
    std::optional<ScheduleChoice> schedule; // once both arms have tried it
    Both<std::optional<Failure>> failures;
    std::optional<Both<Census>> census;
    std::string why_no_census;
    std::string why_not_timed; // set when timing it would tell nothing
    std::vector<Block> blocks;
    std::optional<Judgement> judgement; // of the blocks so far
    std::optional<TimingPlan> plan;     // from its first block on
    bool checked = false;               // the checks have had their turn, or none was asked for
    std::string place; // where it was sent, as in "ssh:box"; empty when it ran in the run's own process
    std::string host;  // which ran it there

    /// Equal for cells that differ in their test alone. It refers to the cell.
    using Setup = std::tuple<const std::size_t&, const std::size_t&, const std::string&, const Settings&>;
    [[nodiscard]] Setup setup() const { return {arms.base, arms.patch, model, settings}; }

    [[nodiscard]] int depth() const;
    /// How many go through the test at once. Speeds count the tokens of all.
    [[nodiscard]] int sequences() const;
    /// The positions that the whole test needs.
    [[nodiscard]] int context() const { return depth() + test.tokens(); }

    [[nodiscard]] bool failed() const { return failures.base || failures.patch; }
    [[nodiscard]] bool lost() const { return failures.base && failures.base->lost; }
    /// The patch's failure, else the base's, else ok.
    [[nodiscard]] Status status() const;
    /// "base", "patch" or "both".
    [[nodiscard]] std::optional<std::string> failed_arm() const;
    /// Whether it has a figure to show.
    [[nodiscard]] bool timed() const { return !failed() && judgement; }
    /// Each arm's speed in the test's unit. Their ratio is the judged change. Needs timed().
    [[nodiscard]] Both<double> figures() const;
    [[nodiscard]] Exposure exposure() const;

    bool operator==(const Cell&) const = default;
};

} // namespace fuselab::bench
