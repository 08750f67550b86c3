// One round: a fresh start of a group's arms, which gives each of its open cells one block.
#pragma once

#include "bench/measure/schedule/group.hpp"

#include <span>

namespace fuselab::bench {

/// Appends and judges the blocks, and saves each as it ends. A failure is recorded in its cell; other cells
/// that it leaves without an arm wait for the next round. `ceiling_seconds` bounds a cell's block, if it has
/// no plan yet.
void run_round(Run& run, Group& group, std::span<const std::size_t> cells, const TimingOptions& timing,
               std::optional<double> ceiling_seconds, const Rig& rig);

/// Of the cell's blocks so far. All cells of the run share its alpha.
Judgement judge_cell(const Run& run, const Cell& cell, const TimingOptions& timing);

} // namespace fuselab::bench
