// All cells of one comparison. Reports are functions of this value, and the database holds all of it.
#pragma once

#include "bench/core/arm.hpp"
#include "bench/core/cell.hpp"
#include "bench/core/check.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Of this program.
std::string_view version();

/// What it takes to go on with a run, later or on another machine.
struct Provenance {
    std::vector<std::string> settings;                // "name=value" for each option, a profile's too
    std::string folder;                               // where its relative paths start
    std::map<std::string, std::string> inputs;        // a mark of each model and inherited variable
    std::map<std::string, std::string> files_by_host; // "host:path" to SHA-256, when it sends out jobs

    bool operator==(const Provenance&) const = default;
};

struct Run {
    std::int64_t id = 0;
    std::string title;
    std::string started;                        // UTC, ISO 8601
    std::vector<std::string> command_line;      // repeats the run
    std::map<std::string, std::string> machine; // "host", "cpu", "fuselab", "fuselab_commit"
    Provenance origin;
    double delta_percent = 0.5;
    double alpha = 0.05;
    Rules rules = Rules::no_hidden_loss;
    bool timing_asked = true;
    bool finished = false;
    double seconds = 0;

    std::vector<Arm> arms;
    std::vector<Cell> cells; // cells[i].id is i + 1
    std::vector<Check> checks;
    std::vector<ExpectationResult> expectations;
    std::vector<std::string> warnings;
    std::size_t closing_warnings = 0; // the last so many judge the run as it ended, and go when it is resumed

    [[nodiscard]] const Arm& arm(const Cell& cell, Side side) const { return arms.at(cell.arms[side]); }
    /// Unless it is there already.
    void add_warning(const std::string& warning);
    bool operator==(const Run&) const = default;
};

/// The first that shows this patch wrong in any of its cells, else the first that it did not answer, else
/// null.
const Check* failed_check(const Run& run, std::size_t patch_arm);

Verdict verdict_of(const Run& run);

/// The program's exit status for a run with this verdict.
int exit_status(Verdict verdict);

} // namespace fuselab::bench
