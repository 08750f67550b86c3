// The checks' part in a sweep: which cells go to them, with what arms, and the starts that load ahead of
// them.
#pragma once

#include "bench/measure/schedule/group.hpp"
#include "bench/measure/schedule/head_start.hpp"

#include <functional>
#include <span>
#include <vector>

namespace fuselab::bench {

class Checking {
public:
    /// `make_room` ends the starts of others, when a check may need their memory.
    Checking(Run& run, const Rig& rig, std::function<void()> make_room)
        : run_(run), rig_(rig), make_room_(std::move(make_room)), ahead_(rig.start) {}

    /// Starts the arms that check() will need first. False when it will need none, or when they may be
    /// much larger than the pilot's.
    bool start_ahead(const Group& group);
    void await_loads() const { ahead_.await_loads(); }

    /// Each pair of arms that has not been checked on this group's load.
    void check(const Group& group);

    void check_timed(const Group& group, const TimedSamples& samples);

private:
    [[nodiscard]] std::vector<std::vector<Cell>> unchecked_by_pair(const Group& group) const;
    /// The cells are of one pair of arms.
    CheckTarget target_of(const Group& group, std::span<const Cell> cells);

    Run& run_;
    const Rig& rig_;
    std::function<void()> make_room_;
    HeadStart ahead_;
};

} // namespace fuselab::bench
