// One round: a fresh start of a group's arms, which gives each of its open cells one block.
#pragma once

#include "bench/measure/devices/meter.hpp"
#include "bench/measure/schedule/group.hpp"

#include <span>

namespace fuselab::bench {

/// What a round is given to begin with.
struct Start {
    Side first;          // the arm that leads
    Sessions& sessions;  // every arm, having tried to load; none when they are launched one at a time
    double load_seconds; // that those cost
    Meter& meter;
    TimedSamples& samples; // which it adds to
};

/// With a timeout that suits the pace that the pilot found.
std::unique_ptr<Session> start_for_timing(const Arm& arm, const Group& group, const TimingOptions& timing,
                                          const Rig& rig);

/// Appends and judges the blocks, and saves each as it ends. A failure is recorded in its cell; other cells
/// that it leaves without an arm wait for the next round. `ceiling_seconds` bounds a cell's block, if it has
/// no plan yet.
void run_round(Run& run, const Group& group, std::span<const std::size_t> cells, const Start& start,
               const TimingOptions& timing, std::optional<double> ceiling_seconds, const Rig& rig);

/// Of the cell's blocks so far. All cells of the run share its alpha.
Judgement judge_cell(const Run& run, const Cell& cell, const TimingOptions& timing);

} // namespace fuselab::bench
