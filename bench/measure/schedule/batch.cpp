#include "bench/measure/schedule/batch.hpp"

#include "bench/measure/schedule/head_start.hpp"
#include "bench/measure/schedule/round.hpp"
#include "bench/measure/stats/block_summary.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

std::vector<Side> next_leaders(const Run& run, std::span<const std::size_t> cells, int rounds,
                               const Rig& rig) {
    Both<int> led{};
    for (const std::size_t index : cells) {
        for (const Block& block : run.cells[index].blocks) {
            ++led[block.first];
        }
    }
    std::vector<Side> leaders;
    do {
        leaders.push_back(next_leader(led, rig.coin));
        led[leaders.back()] += static_cast<int>(cells.size());
    } while (std::ssize(leaders) < rounds);
    return leaders;
}

} // namespace

int rounds_worth_starting(const Run& run, const Group& group, std::span<const std::size_t> cells,
                          const TimingOptions& timing) {
    int done = INT32_MAX;
    for (const std::size_t index : cells) {
        done = std::min(done, static_cast<int>(run.cells[index].blocks.size()));
    }
    const int likely = timing.precision_percent ? 8 : std::max({7 - done, done / 2, 2});
    return std::min({likely, group.starts_at_once, timing.max_blocks.value_or(INT32_MAX) - done});
}

Batch::Batch(Run& run, Group& group, std::span<const std::size_t> cells, int rounds, DeviceLease lease,
             const TimingOptions& timing, const Rig& rig)
    : run_(run),
      group_(group),
      timing_(timing),
      rig_(rig),
      lease_(std::move(lease)),
      leaders_(next_leaders(run, cells, rounds, rig)),
      starts_(leaders_.size()) {}

Batch::~Batch() {
    std::ranges::for_each(starts_, &Sessions::dismiss);
}

void Batch::run_next_round(std::span<const std::size_t> cells, std::optional<double> ceiling_seconds,
                           TimedSamples& samples) {
    if (next_ == 0 && group_.schedule == Schedule::resident) {
        load(cells);
    }
    const Start start{leaders_[next_], starts_[next_], load_seconds_, lease_.meter, samples};
    run_round(run_, group_, cells, start, timing_, ceiling_seconds, rig_);
    ++next_;
    if (std::ranges::any_of(cells, [&](std::size_t index) { return run_.cells[index].failed(); })) {
        next_ = leaders_.size();
        forgive_crowding(cells);
    }
}

void Batch::load(std::span<const std::size_t> cells) {
    const double begun = rig_.seconds();
    for (std::size_t round = 0; round < starts_.size(); ++round) {
        for (const std::size_t arm : arms_of(run_, cells, leaders_[round])) {
            starts_[round].add(arm, start_for_timing(run_.arms[arm], group_, timing_, rig_));
        }
    }
    await_loads(starts_);
    double seconds = rig_.seconds() - begun;
    for (const std::size_t arm :
         arms_of(run_, cells)) { // it may have had a head start, which later ones lack
        seconds = std::max(seconds, starts_.back()[arm].usage().load_seconds.value_or(0));
    }
    load_seconds_ = seconds / static_cast<double>(starts_.size());
}

/// One start at a time will show whose fault it was.
void Batch::forgive_crowding(std::span<const std::size_t> cells) {
    if (starts_.size() == 1) {
        return;
    }
    for (const std::size_t index : cells) {
        Both<std::optional<Failure>>& failures = run_.cells[index].failures;
        const auto may_be_crowded = [&](Side side) {
            return failures[side] && may_be_crowding(*failures[side]);
        };
        if (std::ranges::any_of(both_sides, may_be_crowded)) {
            failures = {};
            group_.starts_at_once = 1;
        }
    }
}

} // namespace fuselab::bench
