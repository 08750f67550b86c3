// Cells that share a loaded model, and so share the restarts of their arms.
#pragma once

#include "bench/measure/schedule/rig.hpp"
#include "bench/measure/schedule/timing_plan.hpp"

#include <map>
#include <memory>
#include <span>
#include <vector>

namespace fuselab::bench {

struct Group {
    Load load;
    std::vector<std::size_t> cells; // indices into Run::cells

    // What the pilot found.
    Schedule schedule = Schedule::resident;
    std::string why_that_schedule;
    bool on_gpu = false;
    std::map<std::size_t, Both<double>> pass_seconds; // by cell
    double warm_up_seconds = 0;                       // what the first requests cost beyond that, on all arms
    double slowest_seconds = 0;                       // of any load or pass
    int starts_at_once = 1;                           // of all its arms, that fit in memory
    int starts_beside_checks = 0;                     // likewise, while the checks' arms are loaded too

    double last_round_seconds = 0; // with its share of the starts

    /// 0 when there is no such file.
    [[nodiscard]] std::int64_t model_bytes() const;
};

/// Cells of one model and settings go together, as far as `resident_arms` arms can serve them.
std::vector<Group> group_cells(const Run& run, const TimingOptions& timing, const Rig& rig);

/// Those of the group's cells that have not failed.
std::vector<std::size_t> working_cells(const Run& run, const Group& group);

/// Each arm of these cells once, those of the `first` side first.
std::vector<std::size_t> arms_of(const Run& run, std::span<const std::size_t> cells, Side first = Side::base);

/// The side on which an arm stands in a cell, if it takes part.
std::optional<Side> side_in(const Cell& cell, std::size_t arm);

/// Running arms, by index. They are told to end together, since a GPU process takes a while to.
class Sessions {
public:
    Sessions() = default;
    Sessions(const Sessions&) = delete;
    Sessions& operator=(const Sessions&) = delete;
    ~Sessions() { dismiss(); }

    void add(std::size_t arm, std::unique_ptr<Session> session) { sessions_[arm] = std::move(session); }
    /// After a failure, when nothing that it answers can be trusted.
    void drop(std::size_t arm) { sessions_.erase(arm); }
    /// Returns when it has ended.
    void end(std::size_t arm);
    void dismiss();
    [[nodiscard]] bool has(std::size_t arm) const { return sessions_.contains(arm); }
    Session& operator[](std::size_t arm) { return *sessions_.at(arm); }

    /// Each is waited for by a thread of its own, so that its time to load is seen and its log is read.
    friend void await_loads(std::span<Sessions> starts);

private:
    std::map<std::size_t, std::unique_ptr<Session>> sessions_;
};

void await_loads(std::span<Sessions> starts);

} // namespace fuselab::bench
