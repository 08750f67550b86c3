#include "bench/run/sweep/counting.hpp"

#include "bench/run/sweep/unfired.hpp"
#include "bench/trace/pass.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <set>

namespace fuselab::bench {
namespace {

using CensusByTest = std::map<std::string, CellCensus>;

/// A base that several patches share counts each test once.
CensusByTest count_arm(const Run& run, const Group& group, std::size_t arm, const CensusOptions& options,
                       const Rig& rig) {
    std::vector<Cell> cells;
    for (const std::size_t index : working_cells(run, group)) {
        const Cell& cell = run.cells[index];
        if (side_in(cell, arm) && std::ranges::count(cells, cell.test, &Cell::test) == 0) {
            cells.push_back(cell);
        }
    }
    const ArmCensus counted = take_census(run.arms[arm], group.load, cells, rig.start, options.log_patterns);
    CensusByTest result;
    for (std::size_t i = 0; i < cells.size(); ++i) {
        result[cells[i].test.name()] = counted.cells.at(i);
    }
    return result;
}

void record(Cell& cell, const Both<CellCensus>& counted, bool timing_follows) {
    for (const Side side : both_sides) {
        // A failure under tracing may be the tracer's. Where the arm is yet to be timed, that will show.
        if (counted[side].failure && !timing_follows) {
            cell.failures[side] = counted[side].failure;
        }
    }
    if (!counted.base.census || !counted.patch.census) {
        const Side side = counted.patch.census ? Side::base : Side::patch;
        cell.why_no_census = counted.base.why_not == counted.patch.why_not
                                 ? counted.base.why_not
                                 : fmt::format("{}: {}", name_of(side), counted[side].why_not);
    } else if (counted.base.census->source != counted.patch.census->source) {
        cell.why_no_census = fmt::format("the base was counted by {} and the patch by {}",
                                         counted.base.census->source, counted.patch.census->source);
    } else {
        cell.census = {*counted.base.census, *counted.patch.census};
    }
}

} // namespace

void count_launches(Run& run, const Group& group, const CensusOptions& options, const Rig& rig) {
    const std::vector<std::size_t> cells = working_cells(run, group);
    const bool side_by_side = group.on_gpu && group.schedule == Schedule::resident;
    std::map<std::size_t, std::future<CensusByTest>> pending;
    for (const std::size_t arm : arms_of(run, cells)) {
        pending[arm] = std::async(side_by_side ? std::launch::async : std::launch::deferred,
                                  [&, arm] { return count_arm(run, group, arm, options, rig); });
    }
    std::map<std::size_t, CensusByTest> counted;
    for (auto& [arm, census] : pending) {
        counted[arm] = census.get();
    }
    for (const std::size_t index : cells) {
        Cell& cell = run.cells[index];
        const std::string test = cell.test.name();
        record(cell, {counted[cell.arms.base].at(test), counted[cell.arms.patch].at(test)}, run.timing_asked);
    }
    follow_up_census(run, group, options, rig);
}

std::vector<ExpectationResult> judge_expectations(const Run& run, const CensusOptions& options) {
    std::set<std::size_t> patches;
    for (const Cell& cell : run.cells) {
        patches.insert(cell.arms.patch);
    }
    std::vector<ExpectationResult> results;
    for (const std::size_t patch : patches) {
        for (const Expectation& expectation : options.expectations) {
            ExpectationResult& result =
                results.emplace_back(judge_expectation(expectation, run.cells, patch));
            if (result.status == ExpectationStatus::fails && run.arms[patch].family != Family::other) {
                result.detail += run.arms[patch].family == Family::engine
                                     ? "; `fuselab explain` says why"
                                     : "; `fuselab explain --pattern` says why";
            }
        }
    }
    return results;
}

} // namespace fuselab::bench
