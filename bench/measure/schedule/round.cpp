#include "bench/measure/schedule/round.hpp"

#include "bench/measure/schedule/costing.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

double amount_of(const Work& work) {
    return std::max(work.test.tokens(), 1);
}

StoppingRule rule_of(const Run& run, const Cell& cell, const TimingOptions& timing) {
    const TimingPlan& plan = *cell.plan;
    return rule_after(cell.blocks,
                      {.series = plan.series,
                       .alpha = timing.alpha,
                       .planned_cells = static_cast<int>(run.cells.size()),
                       .delta_percent = timing.delta_percent,
                       .precision_percent = timing.precision_percent,
                       .max_blocks = timing.max_blocks,
                       .usual_pairs = plan.long_passes > 0 ? std::optional(plan.pairs()) : std::nullopt,
                       .least_pairs = plan.least_passes * plan.slices_per_pass,
                       .ignores_even_stalls = timing.series == Series::trimmed});
}

class Round {
public:
    Round(Run& run, const Group& group, std::span<const std::size_t> cells, const Start& start,
          const TimingOptions& timing, std::optional<double> ceiling_seconds, const Rig& rig)
        : run_(run),
          group_(group),
          cells_(cells),
          timing_(timing),
          ceiling_seconds_(ceiling_seconds),
          rig_(rig),
          first_(start.first),
          meter_(start.meter),
          samples_(start.samples),
          load_seconds_(start.load_seconds) {}

    void resident(Sessions& sessions) {
        for (const std::size_t arm : arms_of(run_, cells_)) {
            require_loaded(sessions, arm);
        }
        for (const std::size_t index : in_timing_order()) {
            const Cell& cell = run_.cells[index];
            if (sessions.has(cell.arms.base) && sessions.has(cell.arms.patch)) {
                time_in_turns(sessions, index);
                for (const Side side : both_sides) {
                    keep_samples(sessions, index, side);
                }
            }
        }
    }

    void launch() {
        std::map<std::size_t, Both<std::vector<double>>> times; // by cell
        for (const std::size_t arm : arms_of(run_, cells_, first_)) {
            Sessions sessions;
            for (const std::size_t index : cells_) {
                const std::optional<Side> side = side_in(run_.cells[index], arm);
                if (side && !run_.cells[index].failures[*side]) {
                    times[index][*side] = time_alone(sessions, index, *side);
                    keep_samples(sessions, index, *side);
                    commit_if_paired(index, times[index]);
                }
            }
        }
    }

private:
    /// Where a GPU's host favours the leader's decoding, a prompt before it hides that. The advantage is
    /// allowed for, so it must stay the same when the prompts are done.
    [[nodiscard]] std::vector<std::size_t> in_timing_order() const {
        std::vector order(cells_.begin(), cells_.end());
        std::ranges::sort(order, {}, [&](std::size_t index) {
            return std::pair(run_.cells[index].test.prompt > 0, index);
        });
        return order;
    }

    /// An arm that cannot load fails all its cells.
    void require_loaded(Sessions& sessions, std::size_t arm) {
        const Outcome<Properties> reply = sessions[arm].loaded();
        if (reply) {
            return;
        }
        for (const std::size_t index : cells_) {
            if (const std::optional<Side> side = side_in(run_.cells[index], arm)) {
                run_.cells[index].failures[*side] = reply.failure();
            }
        }
        sessions.drop(arm);
    }

    /// Made in the first round rather than the pilot, whose start also paid for a cold disk and driver.
    const TimingPlan& plan_of(std::size_t index) {
        std::optional<TimingPlan>& plan = run_.cells[index].plan;
        if (!plan) {
            const double loading_seconds =
                group_.schedule == Schedule::launch ? 2 * load_seconds_ : load_seconds_;
            const double pairs_of_arms = static_cast<double>(arms_of(run_, group_.cells).size()) / 2;
            const Both<double> pass_seconds = group_.pass_seconds.at(index);
            const Paces paces{.pass_seconds = (pass_seconds.base + pass_seconds.patch) / 2,
                              .restart_seconds = (loading_seconds + group_.warm_up_seconds) / pairs_of_arms,
                              .ceiling_seconds = ceiling_seconds_,
                              .on_gpu = group_.on_gpu,
                              .starts_together = group_.starts_at_once > 1,
                              .differ_plainly = is_plain(100 * (pass_seconds.base / pass_seconds.patch - 1))};
            plan = plan_timing(run_.cells[index].test, group_.schedule, timing_, paces);
        }
        return *plan;
    }

    /// The cell's plan, with the passes of its next block. A plain change does not wait for a search.
    TimingPlan next_plan(std::size_t index) {
        TimingPlan plan = plan_of(index);
        const StoppingRule rule = rule_of(run_, run_.cells[index], timing_);
        if (rule.wants_long_block()) {
            const Judgement judgement = rule.judgement();
            const bool is_brief = is_plain(judgement.total.change_percent) && !judgement.long_blocks_only;
            plan.passes = is_brief ? std::min(plan.long_passes, 2 * plan.passes) : plan.long_passes;
        }
        return plan;
    }

    void time_in_turns(Sessions& sessions, std::size_t index) {
        Cell& cell = run_.cells[index];
        const TimingPlan plan = next_plan(index);
        const std::vector<Work> slices = next_slices(cell, plan);
        // Whatever precedes the first slice weighs on the leader alone. So the leader warms up last, which
        // spares it a switch, and the cards are read before that, since a reading slows the next slice.
        for (int left = plan.warm_ups; left > 0 && !cell.failed(); --left) {
            if (left == 1) {
                meter_.start();
            }
            time_pair(sessions, cell, warm_up_for(slices.front()), other(first_));
        }
        Block block{.first = first_};
        for (std::size_t i = 0; i < slices.size() && !cell.failed(); ++i) {
            block.slices.push_back(time_pair(sessions, cell, slices[i], i % 2 == 0 ? first_ : other(first_)));
            block.work += amount_of(slices[i]);
        }
        if (!cell.failed()) {
            conditions_[index] = meter_.stop();
            for (const Side side : both_sides) {
                note_host_memory(run_, group_.cells, cell.arms[side], sessions[cell.arms[side]]);
            }
            commit(index, std::move(block));
        }
    }

    void keep_samples(Sessions& sessions, std::size_t index, Side side) {
        if (const std::size_t arm = run_.cells[index].arms[side]; sessions.has(arm)) {
            std::ranges::move(sessions[arm].take_samples(), std::back_inserter(samples_[index][side]));
        }
    }

    /// When the leader fails the other still runs: what fails on both arms is not the patch's fault.
    static SlicePair time_pair(Sessions& sessions, Cell& cell, const Work& work, Side leader) {
        SlicePair pair;
        for (const Side side : {leader, other(leader)}) {
            if (const Outcome<double> seconds = sessions[cell.arms[side]].time(work)) {
                pair[side] = *seconds;
            } else {
                cell.failures[side] = seconds.failure();
                sessions.drop(cell.arms[side]);
            }
        }
        return pair;
    }

    /// Empty after a failure.
    std::vector<double> time_alone(Sessions& sessions, std::size_t index, Side side) {
        Cell& cell = run_.cells[index];
        const std::size_t arm = cell.arms[side];
        if (!sessions.has(arm)) {
            const double begun = rig_.seconds();
            sessions.add(arm, start_for_timing(run_.arms[arm], group_, timing_, rig_));
            require_loaded(sessions, arm);
            load_seconds_ = rig_.seconds() - begun;
        }
        if (!sessions.has(arm)) {
            return {};
        }
        const TimingPlan plan = next_plan(index);
        meter_.start();
        const auto times = sessions[arm].repeat(whole_work(cell), plan.warm_ups, plan.passes);
        conditions_[index] = joined(conditions_[index], meter_.stop());
        if (run_.arms[arm].driver ==
            Driver::llama_bench) { // whose stretch is mostly the loading of its model
            std::ranges::for_each(conditions_[index], [](Conditions& card) { card.joules.reset(); });
        }
        if (!times) {
            cell.failures[side] = times.failure();
            sessions.drop(arm);
            return {};
        }
        note_host_memory(run_, group_.cells, arm, sessions[arm]);
        return *times;
    }

    void commit_if_paired(std::size_t index, const Both<std::vector<double>>& times) {
        if (times.base.empty() || times.patch.empty()) {
            return;
        }
        Block block{.first = first_};
        for (std::size_t pass = 0; pass < times.base.size(); ++pass) {
            block.slices.push_back({times.base[pass], times.patch.at(pass)});
            block.work += amount_of(whole_work(run_.cells[index]));
        }
        commit(index, std::move(block));
    }

    void commit(std::size_t index, Block block) {
        Cell& cell = run_.cells[index];
        block.conditions = std::move(conditions_[index]);
        cell.blocks.push_back(std::move(block));
        cell.judgement = judge_cell(run_, cell, timing_);
        run_.seconds = rig_.seconds();
        rig_.save_block(run_, cell);
    }

    Run& run_;
    const Group& group_;
    std::span<const std::size_t> cells_;
    const TimingOptions& timing_;
    std::optional<double> ceiling_seconds_;
    const Rig& rig_;
    Side first_;
    Meter& meter_;
    TimedSamples& samples_;
    std::map<std::size_t, std::vector<Conditions>> conditions_; // by cell, of its block so far
    double load_seconds_;
};

} // namespace

std::unique_ptr<Session> start_for_timing(const Arm& arm, const Group& group, const TimingOptions& timing,
                                          const Rig& rig) {
    std::unique_ptr<Session> session = rig.start(arm, group.load);
    if (!timing.timeout_seconds) {
        session->limit_wait(std::max(60.0, 50 * group.slowest_seconds));
    }
    return session;
}

Judgement judge_cell(const Run& run, const Cell& cell, const TimingOptions& timing) {
    return rule_of(run, cell, timing).judgement();
}

void run_round(Run& run, const Group& group, std::span<const std::size_t> cells, const Start& start,
               const TimingOptions& timing, std::optional<double> ceiling_seconds, const Rig& rig) {
    Round round(run, group, cells, start, timing, ceiling_seconds, rig);
    if (group.schedule == Schedule::resident) {
        round.resident(start.sessions);
    } else {
        round.launch();
    }
}

} // namespace fuselab::bench
