// All that a sweep needs of the outside world. In tests it is scripted, so no schedule is tested by sleeping.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/run.hpp"
#include "bench/measure/devices/power.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

class DevicePool;

/// Both arms of some cells that share a loaded model.
struct CheckTarget {
    const Arm& base;
    const Arm& patch;
    const Load& load;
    std::span<const Cell> cells;
    bool one_at_a_time = false; // the arms do not fit in memory together
    StartSession start;
    std::function<void()> make_room = [] {}; // ends the starts that wait for their rounds
};

/// What each arm's timed work showed of its logits, by the index of the cell.
using TimedSamples = std::map<std::size_t, Both<std::vector<Sample>>>;

struct Rig {
    StartSession start;
    std::function<double()> seconds; // since the run began
    std::function<bool()> coin;
    std::function<std::string(const std::string& model)> model_file; // makes a synthetic one
    std::function<std::optional<std::int64_t>()> free_host_bytes = [] { return std::nullopt; };
    int cores = 1;
    std::shared_ptr<DevicePool> pool; // without one, no device is locked, waited for or read
    std::function<decltype(bench::watts_during)> watts_during = bench::watts_during;
    bool is_unattended = false; // nobody is there to mend a setup, so a patch that leaves the GPU is broken

    std::function<std::vector<Check>(const CheckTarget&)> check; // empty when no check is asked for
    /// What `check` will first have both arms load, if it starts them at all.
    std::function<std::optional<Load>(const CheckTarget&)> check_load = [](const CheckTarget&) {
        return std::nullopt;
    };
    /// Adds what some rounds of one of the target's cells showed to the run's checks.
    std::function<void(std::vector<Check>&, const CheckTarget&, const Cell&,
                       const Both<std::vector<Sample>>&)>
        check_timed = [](auto&&...) {};

    std::function<void(Run&)> save = [](Run&) {};
    std::function<void(const Run&, std::span<const std::size_t>)> save_cells = [](const Run&, auto) {};
    std::function<void(const Run&, const Cell&)> save_block = [](const Run&, const Cell&) {};
    std::function<void(const std::string& activity)> show_activity = [](const std::string&) {};
    /// After each round, with the indices of the cells that took part.
    std::function<void(const Run&, std::span<const std::size_t>)> show_round = [](const Run&, auto) {};
};

} // namespace fuselab::bench
