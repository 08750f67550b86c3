#include "bench/run/sweep/sweep.hpp"

#include "bench/measure/schedule/batch.hpp"
#include "bench/measure/schedule/head_start.hpp"
#include "bench/measure/schedule/occupation.hpp"
#include "bench/measure/schedule/pilot.hpp"
#include "bench/measure/schedule/proof.hpp"
#include "bench/measure/schedule/round.hpp"
#include "bench/run/sweep/checking.hpp"
#include "bench/run/sweep/counting.hpp"
#include "bench/run/sweep/inputs.hpp"
#include "bench/run/sweep/warnings.hpp"
#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace fuselab::bench {
namespace {

class Sweep {
public:
    Sweep(Run& run, const TimingOptions& timing, const CensusOptions& census, const Rig& rig)
        : run_(run),
          timing_(timing),
          census_(census),
          rig_(rig),
          groups_(groups_with_work(run, timing, rig)) {}

    void run() {
        for_each_group("starting the arms", [&](Group& group) { pilot(group); });
        start_checks_ahead();
        if (!census_.skipped) {
            for_each_group("counting launches", [&](const Group& group) { count(group); });
        }
        if (rig_.check) {
            for_each_group("checking the output", [&](const Group& group) {
                start_rounds_ahead(group);
                checking_.check(group);
            });
        }
        if (run_.timing_asked) {
            rig_.show_activity("timing");
            time_all();
        }
    }

private:
    void for_each_group(const std::string& activity, const std::function<void(Group&)>& work) {
        for (std::size_t i = 0; i < groups_.size(); ++i) {
            rig_.show_activity(groups_.size() == 1
                                   ? activity
                                   : fmt::format("{}, {} of {}", activity, i + 1, groups_.size()));
            const DeviceLease lease =
                head_start_lease_ ? DeviceLease{} : occupy(run_, groups_[i].cells, rig_);
            guarded(groups_[i], [&] { work(groups_[i]); });
            save(groups_[i]);
        }
    }

    /// A step that a signal cuts short may have tried one arm and not yet the other, or the signal may have
    /// killed an arm. Its failures would blame the patch for good, so they are forgotten.
    void guarded(const Group& group, const std::function<void()>& step) {
        const std::vector<std::size_t> working = working_cells(run_, group);
        try {
            step();
        } catch (const Interrupted&) {
            for (const std::size_t index : was_signalled() ? working : std::vector<std::size_t>()) {
                run_.cells[index].failures = {};
            }
            throw;
        }
    }

    void save(const Group& group) { save_progress(run_, group.cells, census_, rig_); }

    /// Cells that have been timed before keep their schedule.
    void pilot(Group& group) {
        TimingOptions timing = timing_;
        std::map<std::size_t, Cell> begun;
        for (const std::size_t index : group.cells) {
            if (const Cell& cell = run_.cells[index]; cell.plan) {
                timing.schedule = cell.plan->schedule;
                begun[index] = cell;
            }
        }
        run_pilot(run_, group, timing, rig_);
        for (const auto& [index, before] : begun) {
            run_.cells[index].schedule = before.schedule;
            if (!run_.cells[index].failed()) {
                require_same_gpu(before, run_.cells[index]);
            }
        }
        for (const std::size_t index : group.cells) {
            Cell& cell = run_.cells[index];
            if (rig_.is_unattended && ran_on_gpu(cell.loaded.base) && ran_on_cpu(cell.loaded.patch)) {
                cell.failures.patch = {Status::unsupported,
                                       "it ran on the CPU, although the base ran on a GPU"};
            } else {
                require_sound(run_, cell);
            }
        }
        judge_input(run_.cells[group.cells.front()].model);
    }

    /// Bad input ends a run. But when the same model works in another cell, this one has only asked for a
    /// split or a type that is not to be had here, which is a result. So it is judged once all those have
    /// been tried.
    void judge_input(const std::string& model) {
        auto cells = run_.cells | std::views::filter([&](const Cell& cell) { return cell.model == model; });
        const bool works =
            std::ranges::any_of(cells, [](const Cell& cell) { return cell.schedule && !cell.failed(); });
        if (!works && !std::ranges::all_of(cells, &Cell::failed)) {
            return;
        }
        for (Cell& cell : cells) {
            for (const Side side : both_sides) {
                if (works && cell.failures[side]) {
                    cell.failures[side]->bad_input = false;
                }
            }
            require_good_input(run_, cell);
        }
    }

    void count(Group group) {
        std::erase_if(group.cells, [&](std::size_t index) { return !wants_census(run_.cells[index]); });
        Rig rig = rig_;
        if (head_start_lease_) { // a load would disturb the kernels' times
            rig.start = [this](const Arm& arm, const Load& load) {
                std::unique_ptr<Session> session = rig_.start(arm, load);
                [[maybe_unused]] const Outcome<Properties> kept_by_the_session = session->loaded();
                checking_.await_loads();
                return session;
            };
        }
        count_launches(run_, group, census_, rig);
        for (const std::size_t index : group.cells) {
            Cell& cell = run_.cells[index];
            if (timing_.only_changed_cells && cell.census &&
                cell.census->base.launches == cell.census->patch.launches) {
                cell.why_not_timed = "no launch changes";
            }
        }
    }

    /// Where a lone group has room on its GPU, the checks' arms load during the census, and the first rounds'
    /// during the checks. Its devices stay taken while any of them waits.
    void start_checks_ahead() {
        if (groups_.size() == 1 && groups_.front().starts_beside_checks > 0 && rig_.check) {
            DeviceLease lease = occupy(run_, groups_.front().cells, rig_);
            if (checking_.start_ahead(groups_.front())) {
                head_start_lease_ = std::move(lease);
            }
        }
    }

    void start_rounds_ahead(const Group& group) {
        const std::vector<std::size_t> cells = open_cells(group);
        if (!head_start_lease_ || !run_.timing_asked || cells.empty()) {
            return;
        }
        const int rounds = std::min(group.starts_beside_checks, rounds_at_once(group, cells));
        for (int round = 0; round < rounds; ++round) {
            for (const std::size_t arm : arms_of(run_, cells, round % 2 == 0 ? Side::base : Side::patch)) {
                rounds_ahead_.add(run_.arms[arm], group.load);
            }
        }
    }

    /// Once a batch's starts have ended, so that there is room to run a departure again.
    void check_timed(const Group& group, TimedSamples& samples) {
        std::erase_if(samples, [](const auto& cell) { return cell.second.base.empty(); });
        if (samples.empty() || !rig_.check) {
            return;
        }
        const DeviceLease lease = occupy(run_, group.cells, rig_);
        checking_.check_timed(group, samples);
        save(group);
    }

    /// Under a time limit the groups take turns, so that each gets its share. Otherwise each is finished in
    /// turn, while its model is in the file cache.
    void time_all() {
        for (bool went_on = true; went_on;) {
            went_on = false;
            for (Group& group : groups_) {
                while (next_batch(group)) {
                    went_on = true;
                    if (timing_.limit_seconds) {
                        break;
                    }
                }
            }
        }
    }

    [[nodiscard]] std::vector<std::size_t> open_cells(const Group& group) const {
        std::vector<std::size_t> cells = group.cells;
        std::erase_if(cells, [&](std::size_t index) { return !wants_block(run_.cells[index]); });
        return cells;
    }

    [[nodiscard]] double seconds_left() const {
        return timing_.limit_seconds.value_or(INFINITY) - rig_.seconds();
    }

    /// Under a time limit a batch takes no more than half of its group's share of what is left.
    [[nodiscard]] int rounds_at_once(const Group& group, std::span<const std::size_t> cells) const {
        const double worth = std::max(1, rounds_worth_starting(run_, group, cells, timing_));
        const double each_seconds = std::max(group.last_round_seconds, 4 * group.slowest_seconds);
        const double share_seconds = seconds_left() / static_cast<double>(2 * groups_.size());
        return static_cast<int>(std::clamp(share_seconds / std::max(each_seconds, 1e-3), 1.0, worth));
    }

    /// False when the group wants no more, or there is no time for it.
    bool next_batch(Group& group) {
        const std::vector<std::size_t> cells = open_cells(group);
        if (cells.empty() || group.last_round_seconds >= seconds_left()) {
            return false;
        }
        TimedSamples samples;
        try {
            time_batch(group, cells, samples);
        } catch (const Interrupted&) {
            check_timed(group, samples); // its finished rounds count
            throw;
        }
        check_timed(group, samples);
        return true;
    }

    /// Once they are free of other work.
    DeviceLease devices_for_timing(std::span<const std::size_t> cells) {
        if (!head_start_lease_) {
            return occupy(run_, cells, rig_);
        }
        rounds_ahead_.await_loads();
        await_quiet(run_, cells, rig_);
        return *std::exchange(head_start_lease_, std::nullopt);
    }

    void time_batch(Group& group, std::vector<std::size_t> cells, TimedSamples& samples) {
        const double begun = rig_.seconds();
        DeviceLease lease = devices_for_timing(cells);
        const int waiting = rounds_ahead_.count(run_.arm(run_.cells[cells.front()], Side::base));
        Rig rig = rig_;
        rig.start = std::bind_front(&HeadStart::take, &rounds_ahead_);
        int rounds = 0;
        for (Batch batch(run_, group, cells, waiting > 0 ? waiting : rounds_at_once(group, cells),
                         std::move(lease), timing_, rig);
             batch.has_round() && !cells.empty(); cells = open_cells(group), ++rounds) {
            guarded(group, [&] { batch.run_next_round(cells, block_ceiling_seconds(), samples); });
            const bool had_failure =
                std::ranges::any_of(cells, [&](std::size_t index) { return run_.cells[index].failed(); });
            if (had_failure) {
                save(group);
            }
            rig_.show_round(run_, cells);
            if (had_failure) {
                return; // a hang says nothing of the next round
            }
        }
        group.last_round_seconds = (rig_.seconds() - begun) / rounds;
    }

    /// So that every open cell can have enough blocks for a useful interval.
    [[nodiscard]] std::optional<double> block_ceiling_seconds() const {
        constexpr double useful_blocks = 10;
        if (!timing_.limit_seconds) {
            return std::nullopt;
        }
        const auto open = static_cast<double>(std::ranges::count_if(run_.cells, wants_block));
        return seconds_left() / (open * useful_blocks);
    }

    Run& run_;
    const TimingOptions& timing_;
    const CensusOptions& census_;
    const Rig& rig_;
    std::vector<Group> groups_;
    std::optional<DeviceLease> head_start_lease_;
    HeadStart rounds_ahead_{rig_.start};
    Checking checking_{run_, rig_, [this] { rounds_ahead_.clear(); }};
};

} // namespace

bool wants_census(const Cell& cell) {
    return !cell.failed() && !cell.census && cell.why_no_census.empty();
}

bool wants_block(const Cell& cell) {
    return !cell.failed() && cell.why_not_timed.empty() && !(cell.judgement && cell.judgement->settled);
}

std::vector<Group> groups_with_work(const Run& run, const TimingOptions& timing, const Rig& rig) {
    const auto is_done = [&](std::size_t index) {
        const Cell& cell = run.cells[index];
        const bool is_examined = cell.schedule && !wants_census(cell) && cell.checked;
        return cell.failed() || (is_examined && !(run.timing_asked && wants_block(cell)));
    };
    std::vector<Group> groups = group_cells(run, timing, rig);
    for (Group& group : groups) {
        std::erase_if(group.cells, is_done);
    }
    std::erase_if(groups, [](const Group& group) { return group.cells.empty(); });
    return groups;
}

void begin_sweep(Run& run, const TimingOptions& timing, const CensusOptions& census, const Rig& rig) {
    run.delta_percent = timing.delta_percent;
    run.alpha = timing.alpha;
    run.rules = Rules::no_hidden_loss;
    run.timing_asked = !timing.skipped;
    run.finished = false;
    for (Cell& cell : run.cells) {
        if (census.skipped) {
            cell.why_no_census = "not asked for";
        }
        cell.checked = cell.checked || !rig.check;
        if (cell.lost()) {
            cell.failures = {};
        }
        if (cell.plan && !cell.blocks.empty()) {
            cell.judgement = judge_cell(run, cell, timing); // a larger budget reopens it
        }
    }
    save_progress(run, census, rig);
}

void save_progress(Run& run, const CensusOptions& census, const Rig& rig) {
    run.expectations = judge_expectations(run, census);
    run.seconds = rig.seconds();
    rig.save(run);
}

void save_progress(Run& run, std::span<const std::size_t> cells, const CensusOptions& census,
                   const Rig& rig) {
    run.expectations = judge_expectations(run, census);
    run.seconds = rig.seconds();
    rig.save_cells(run, cells);
}

void sweep(Run& run, const TimingOptions& timing, const CensusOptions& census, const Rig& rig) {
    begin_sweep(run, timing, census, rig);
    Sweep(run, timing, census, rig).run();
}

void conclude(Run& run, const CensusOptions& census, const Rig& rig,
              const std::optional<std::string>& why_cut_short) {
    const std::size_t lasting = run.warnings.size();
    if (why_cut_short) {
        run.add_warning(*why_cut_short);
    }
    for (const std::string& warning : warnings_about(run)) {
        run.add_warning(warning);
    }
    run.closing_warnings = run.warnings.size() - lasting;
    save_progress(run, census, rig);
}

} // namespace fuselab::bench
