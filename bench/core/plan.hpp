// How a cell is timed, and what one block of that gives.
#pragma once

#include "bench/core/conditions.hpp"
#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"

#include <array>
#include <string>
#include <vector>

namespace fuselab::bench {

enum class Schedule {
    resident, // both arms are loaded, and take turns slice by slice
    launch,   // one arm at a time
};

constexpr std::array<std::string_view, 2> names_of(Schedule) {
    return {"resident", "launch"};
}

struct ScheduleChoice {
    Schedule schedule = Schedule::resident;
    std::string reason;

    /// "launch: as asked".
    [[nodiscard]] std::string text() const { return std::string(name_of(schedule)) + ": " + reason; }
    bool operator==(const ScheduleChoice&) const = default;
};

struct TimingPlan {
    Schedule schedule = Schedule::resident;
    Series series = Series::total;
    int warm_ups = 1;
    int passes = 1;          // over the whole test
    int slices_per_pass = 1; // decoding is cut by position
    int long_passes = 0;  // of a long block, whose processes live to meet late stalls; 0 when there is none
    int least_passes = 0; // in all blocks together, before the cell may stop as `faster` or `same`

    [[nodiscard]] int pairs() const { return passes * slices_per_pass; }
    bool operator==(const TimingPlan&) const = default;
};

/// The seconds that each arm took for the same piece of work.
using SlicePair = Both<double>;

struct Block {
    Side first = Side::base;            // who started and ran first
    std::vector<SlicePair> slices;      // in the order timed
    double work = 0;                    // what each arm did in all its slices, in tokens or runs
    std::vector<Conditions> conditions; // of each card that could be read

    bool operator==(const Block&) const = default;
};

} // namespace fuselab::bench
