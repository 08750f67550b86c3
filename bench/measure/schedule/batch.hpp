// The fresh starts for a group's next rounds. Starting and ending a GPU process takes longer than timing it,
// and many do so side by side. So all load before anything is timed, wait idle, and end together; each
// start still serves one round only.
#pragma once

#include "bench/measure/devices/pool.hpp"
#include "bench/measure/schedule/group.hpp"

#include <span>
#include <vector>

namespace fuselab::bench {

/// How many rounds to start at once: those that fit in memory and are likely to be needed.
int rounds_worth_starting(const Run& run, const Group& group, std::span<const std::size_t> cells,
                          const TimingOptions& timing);

class Batch {
public:
    /// It holds the cells' devices until it ends.
    Batch(Run& run, Group& group, std::span<const std::size_t> cells, int rounds, DeviceLease lease,
          const TimingOptions& timing, const Rig& rig);
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();

    /// False too after a failure, which the next round should not inherit.
    [[nodiscard]] bool has_round() const { return next_ < leaders_.size(); }

    /// For some of the cells that the batch was made for. `ceiling_seconds` bounds a cell's block, if it has
    /// no plan yet.
    void run_next_round(std::span<const std::size_t> cells, std::optional<double> ceiling_seconds,
                        TimedSamples& samples);

private:
    void load(std::span<const std::size_t> cells);
    void forgive_crowding(std::span<const std::size_t> cells);

    Run& run_;
    Group& group_;
    const TimingOptions& timing_;
    const Rig& rig_;
    DeviceLease lease_;
    std::vector<Side> leaders_;    // of each round
    std::vector<Sessions> starts_; // likewise; they stay empty when one arm is launched at a time
    std::size_t next_ = 0;
    double load_seconds_ = 0; // a round's share
};

} // namespace fuselab::bench
