#include "bench/measure/schedule/pilot.hpp"

#include "bench/measure/schedule/proof.hpp"
#include "bench/system/library_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

/// Only the last try shows what a pass costs. Those before it pay for caches, lazy loading and, in a worker,
/// the capture of a GPU's graph.
int tries_for(const Test& test, Driver driver, const Properties& loaded) {
    return test.benchmark.empty() ? 1 + warm_ups_needed(driver == Driver::worker && ran_on_gpu(loaded)) : 1;
}

/// Tries every cell of a group on some arms that are loaded together.
class Trial {
public:
    Trial(Run& run, Group& group, const Rig& rig) : run_(run), group_(group), rig_(rig) {}

    void run(std::span<const std::size_t> arms) {
        const double begun = rig_.seconds();
        for (const std::size_t arm : arms) {
            start(arm);
        }
        for (const std::size_t arm : arms) {
            [[maybe_unused]] const auto reply = sessions_[arm].loaded(); // each cell looks at it
        }
        group_.slowest_seconds = std::max(group_.slowest_seconds, rig_.seconds() - begun);
        for (const std::size_t index : group_.cells) {
            for (const std::size_t arm : arms) {
                if (const std::optional<Side> side = side_in(run_.cells[index], arm)) {
                    run_.cells[index].failures[*side] = try_cell(index, *side);
                }
            }
        }
        for (const std::size_t arm : arms) {
            add_fingerprints(run_.arms[arm], watches_[arm].loaded());
        }
    }

private:
    void start(std::size_t arm) {
        Arm watched = run_.arms[arm];
        watched.environment = watches_[arm].added_to(watched.environment);
        sessions_.add(arm, rig_.start(watched, group_.load));
    }

    std::optional<Failure> try_cell(std::size_t index, Side side) {
        Cell& cell = run_.cells[index];
        const std::size_t arm = cell.arms[side];
        if (!sessions_.has(arm)) {
            start(arm);
        }
        Session& session = sessions_[arm];
        if (const Outcome<Properties> reply = session.loaded(); !reply) {
            return reply.failure();
        }
        std::optional<Failure> failure = measure_cost(session, index, run_.arms[arm].driver);
        cell.loaded[side] = *session.loaded(); // llama-bench knows its devices only now
        if (failure) {
            sessions_.drop(arm);
        }
        return failure;
    }

    /// A cost is what the clock shows, when a worker says that it took longer than that.
    std::optional<Failure> measure_cost(Session& session, std::size_t index, Driver driver) {
        const Cell& cell = run_.cells[index];
        const Work work = warm_up_for(whole_work(cell));
        constexpr double cheap_seconds = 1;
        const int tries = tries_for(cell.test, driver, *session.loaded());
        double first_seconds = 0;
        double cost_seconds = cheap_seconds;
        for (int attempt = 0; attempt < tries && first_seconds <= cheap_seconds; ++attempt) {
            const double begun = rig_.seconds();
            const Outcome<double> seconds = session.time(work);
            if (!seconds) {
                return seconds.failure();
            }
            const double clock_seconds = rig_.seconds() - begun;
            cost_seconds = std::min(*seconds, clock_seconds);
            group_.slowest_seconds = std::max(group_.slowest_seconds, clock_seconds);
            first_seconds = attempt == 0 ? cost_seconds : first_seconds;
            group_.warm_up_seconds += attempt == 0 ? clock_seconds - cost_seconds : 0;
        }
        const double scale =
            work.test == cell.test ? 1 : static_cast<double>(cell.test.generate) / work.test.generate;
        group_.pass_seconds[index] += cost_seconds * scale / 2; // the mean of both arms
        group_.slowest_seconds = std::max(group_.slowest_seconds, cost_seconds * scale);
        return std::nullopt;
    }

    Run& run_;
    Group& group_;
    const Rig& rig_;
    std::map<std::size_t, LibraryWatch> watches_;
    Sessions sessions_;
};

bool ran_out_of_memory(const Cell& cell) {
    return std::ranges::any_of(both_sides, [&](Side side) {
        return cell.failures[side] && cell.failures[side]->status == Status::out_of_memory;
    });
}

std::vector<std::size_t> cells_out_of_memory(const Run& run, const Group& group) {
    std::vector<std::size_t> cells = group.cells;
    std::erase_if(cells, [&](std::size_t index) { return !ran_out_of_memory(run.cells[index]); });
    return cells;
}

/// A GPU refuses what it cannot hold. The host does not: it swaps, or kills something, so it is never put to
/// the test.
bool may_swamp_host(const Group& group, std::size_t arms, const Rig& rig) {
    std::error_code unknown;
    const auto model_bytes = static_cast<double>(std::filesystem::file_size(group.load.model, unknown));
    return !unknown && rig.free_host_bytes &&
           model_bytes * static_cast<double>(arms) > static_cast<double>(*rig.free_host_bytes);
}

std::optional<std::string> reason_to_launch(const Run& run, std::span<const std::size_t> arms,
                                            const TimingOptions& timing) {
    for (const std::size_t arm : arms) {
        if (const Driver driver = run.arms[arm].driver; driver != Driver::worker) {
            if (timing.schedule == Schedule::resident) {
                throw Error(ErrorKind::bad_input,
                            fmt::format("{} runs through {}, which cannot stay resident", run.arms[arm].text,
                                        name_of(driver)),
                            "leave out --schedule");
            }
            return fmt::format("{} cannot stay loaded", name_of(driver));
        }
    }
    return timing.schedule == Schedule::launch ? std::optional<std::string>("as asked") : std::nullopt;
}

class Pilot {
public:
    Pilot(Run& run, Group& group, const TimingOptions& timing, const Rig& rig)
        : run_(run), group_(group), timing_(timing), rig_(rig), arms_(arms_of(run, group.cells)) {}

    void fly() {
        if (const auto reason = reason_to_launch(run_, arms_, timing_)) {
            try_alone();
            choose_launch(*reason);
            return;
        }
        if (!timing_.schedule && may_swamp_host(group_, arms_.size(), rig_)) {
            try_alone();
            if (!group_.on_gpu) {
                choose_launch("the model does not fit in host memory twice");
                return;
            }
        }
        try_together();
    }

private:
    void reset() {
        group_.pass_seconds.clear();
        group_.warm_up_seconds = 0;
    }

    void note_devices() {
        group_.on_gpu = std::ranges::any_of(group_.cells, [&](std::size_t index) {
            return ran_on_gpu(run_.cells[index].loaded.base) || ran_on_gpu(run_.cells[index].loaded.patch);
        });
    }

    void try_alone() {
        reset();
        for (const std::size_t& arm : arms_) {
            Trial(run_, group_, rig_).run({&arm, 1});
        }
        note_devices();
    }

    /// Whichever arm asks second is refused the memory, so only a start alone shows whether it is at fault.
    void try_together() {
        reset();
        Trial(run_, group_, rig_).run(arms_);
        note_devices();
        std::vector<std::size_t> crowded_out = cells_out_of_memory(run_, group_);
        if (crowded_out.empty()) {
            return;
        }
        for (const std::size_t index : crowded_out) {
            run_.cells[index].failures = {};
        }
        try_alone();
        std::erase_if(crowded_out, [&](std::size_t index) { return run_.cells[index].failed(); });
        if (timing_.schedule != Schedule::resident) {
            choose_launch("the arms do not fit in memory together");
            return;
        }
        const Failure crowded{Status::out_of_memory,
                              "the arms fit in memory only one at a time; use --schedule launch"};
        for (const std::size_t index : crowded_out) {
            run_.cells[index].failures = {crowded, crowded};
        }
    }

    void choose_launch(const std::string& reason) {
        group_.schedule = Schedule::launch;
        group_.why_that_schedule = reason;
    }

    Run& run_;
    Group& group_;
    const TimingOptions& timing_;
    const Rig& rig_;
    std::vector<std::size_t> arms_;
};

} // namespace

void run_pilot(Run& run, Group& group, const TimingOptions& timing, const Rig& rig) {
    group.why_that_schedule = timing.schedule ? "as asked" : "the arms fit in memory together";
    Pilot(run, group, timing, rig).fly();
    for (const std::size_t index : working_cells(run, group)) {
        run.cells[index].schedule = {group.schedule, group.why_that_schedule};
    }
}

} // namespace fuselab::bench
