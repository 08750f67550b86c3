#include "bench/measure/schedule/trial.hpp"

#include "bench/measure/schedule/costing.hpp"
#include "bench/measure/schedule/occupation.hpp"
#include "bench/measure/schedule/proof.hpp"
#include "bench/system/library_watch.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>

namespace fuselab::bench {
namespace {

/// One request, by the arm's account and by the clock.
struct Try {
    double claimed_seconds = 0;
    double clock_seconds = 0;

    /// What it costs to schedule. A scripted worker claims more time than it takes.
    [[nodiscard]] double pace_seconds() const { return std::min(claimed_seconds, clock_seconds); }
    /// What its user waits.
    [[nodiscard]] double waited_seconds() const { return std::max(claimed_seconds, clock_seconds); }
};

Outcome<Try> try_once(Session& session, const Work& work, const Rig& rig) {
    const double begun = rig.seconds();
    const Outcome<double> seconds = session.time(work);
    if (!seconds) {
        return seconds.failure();
    }
    return Try{*seconds, rig.seconds() - begun};
}

class Trial {
public:
    Trial(Run& run, Group& group, const Rig& rig) : run_(run), group_(group), rig_(rig) {}

    Footprint run(std::span<const std::size_t> arms) {
        const std::optional<std::int64_t> free_before = rig_.free_host_bytes();
        for (const auto& card : cards_under(run_, group_.cells, rig_)) {
            used_before_[card.get()] = card->used_memory_bytes();
        }
        const double begun = rig_.seconds();
        for (const std::size_t arm : arms) {
            start(arm);
        }
        await_loads({&sessions_, 1});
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
        const std::optional<std::int64_t> free_after = rig_.free_host_bytes();
        Footprint footprint = weigh_and_end(arms);
        if (free_before && free_after) {
            footprint.total_bytes = std::max(footprint.total_bytes, *free_before - *free_after);
        }
        return footprint;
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
        cell.loaded[side] = *session.loaded();
        if (const auto twin = tried_.find({arm, cell.test.name()}); twin != tried_.end()) {
            const auto [twin_index, twin_side] = twin->second;
            cell.costs[side] = run_.cells[twin_index].costs[twin_side];
            group_.pass_seconds[index][side] = group_.pass_seconds[twin_index][twin_side];
            return std::nullopt;
        }
        cell.costs[side] = {};
        std::optional<Failure> failure = try_work(session, index, side);
        cell.loaded[side] = *session.loaded(); // llama-bench knows its devices only now
        if (failure) {
            sessions_.drop(arm);
        } else {
            tried_[{arm, cell.test.name()}] = {index, side};
        }
        return failure;
    }

    /// Only the last try shows what a pass costs. Those before it pay for caches, lazy loading and, in a
    /// worker, the capture of a GPU's graph.
    std::optional<Failure> try_work(Session& session, std::size_t index, Side side) {
        constexpr double cheap_seconds = 1;
        Cell& cell = run_.cells[index];
        const Work work = warm_up_for(whole_work(cell));
        const bool stays_loaded = session.usage().load_seconds.has_value();
        const int tries = cell.test.benchmark.empty() && run_.timing_asked
                              ? 1 + warm_ups_needed(stays_loaded && ran_on_gpu(cell.loaded[side]))
                              : 1;
        double pace_seconds = 0;
        for (int attempt = 0; attempt < tries; ++attempt) {
            const Outcome<Try> tried = try_once(session, work, rig_);
            if (!tried) {
                return tried.failure();
            }
            pace_seconds = tried->pace_seconds();
            group_.slowest_seconds = std::max(group_.slowest_seconds, tried->clock_seconds);
            if (attempt == 0) {
                group_.warm_up_seconds += tried->clock_seconds - pace_seconds;
            }
            if (attempt == 0 && stays_loaded) {
                cell.costs[side][CostKind::first_request] = tried->waited_seconds();
            } else if (pace_seconds > cheap_seconds) {
                break;
            }
        }
        const double scale =
            work.test == cell.test ? 1 : static_cast<double>(cell.test.generate) / work.test.generate;
        group_.pass_seconds[index][side] = pace_seconds * scale;
        group_.slowest_seconds = std::max(group_.slowest_seconds, pace_seconds * scale);

        if (stays_loaded && run_.timing_asked && pace_seconds <= cheap_seconds) {
            Outcome<ArmCosts> costs =
                costs_of_repeating(session, work, cards_under(run_, {&index, 1}, rig_), rig_);
            if (!costs) {
                return costs.failure();
            }
            if (costs->contains(CostKind::energy)) {
                costs->at(CostKind::energy) /= cell.sequences();
            }
            cell.costs[side].merge(*costs);
        }
        return std::nullopt;
    }

    /// The arms end one at a time, and what the cards get back is what each held.
    Footprint weigh_and_end(std::span<const std::size_t> arms) {
        const Devices cards = cards_under(run_, working_cells(run_, group_), rig_);
        const std::vector<std::int64_t> loaded = used_memory_of(cards);
        std::vector<std::int64_t> used = loaded;
        Footprint footprint;
        for (const std::size_t arm : arms) {
            if (!sessions_.has(arm) || !sessions_[arm].loaded()) {
                continue;
            }
            const Usage usage = sessions_[arm].usage();
            const Properties reply = *sessions_[arm].loaded();
            note_host_memory(run_, group_.cells, arm, sessions_[arm]);
            std::int64_t held = find(reply, reported::memory_bytes).value_or(0);
            if (!used.empty() && usage.load_seconds) {
                sessions_.end(arm);
                const std::vector<std::int64_t> before = std::exchange(used, used_memory_of(cards));
                held = std::max(held, used.empty() ? 0
                                                   : std::reduce(before.begin(), before.end()) -
                                                         std::reduce(used.begin(), used.end()));
            }
            note_start(arm, usage, held, ran_on_cpu(reply));
            const std::int64_t own_bytes = std::max(usage.private_bytes.value_or(0),
                                                    usage.peak_bytes.value_or(0) - group_.model_bytes());
            footprint.host_bytes += own_bytes;
            footprint.total_bytes += own_bytes + (held > 0 ? held : group_.model_bytes());
        }
        if (was_disturbed(cards, used, arms)) {
            forget_device_costs(arms);
        }
        for (std::size_t card = 0; card < used.size(); ++card) {
            const std::int64_t free = cards[card]->identity().memory_bytes.value_or(0) - used[card];
            if (free > 0 && loaded[card] > used[card]) {
                const double share =
                    static_cast<double>(loaded[card] - used[card]) / static_cast<double>(free);
                footprint.card_share = std::max(footprint.card_share.value_or(0), share);
            }
        }
        return footprint;
    }

    /// A card tells only its total. When that does not come back to where it was, another program has taken
    /// or freed memory meanwhile, which would be laid to an arm.
    [[nodiscard]] bool was_disturbed(const Devices& cards, std::span<const std::int64_t> used,
                                     std::span<const std::size_t> arms) {
        if (std::ranges::any_of(arms, [&](std::size_t arm) { return sessions_.has(arm); })) {
            return false; // one that did not stay loaded was not weighed
        }
        for (std::size_t card = 0; card < used.size(); ++card) {
            if (std::abs(used[card] - used_before_[cards[card].get()].value_or(used[card])) >
                least_material_bytes) {
                return true;
            }
        }
        return false;
    }

    void forget_device_costs(std::span<const std::size_t> arms) {
        for (const std::size_t arm : arms) {
            for (ArmCosts& costs : costs_of(arm)) {
                costs.erase(CostKind::device_memory);
                costs.erase(CostKind::device_growth);
            }
        }
    }

    void note_start(std::size_t arm, const Usage& usage, std::int64_t held_bytes, bool is_on_cpu) {
        for (ArmCosts& costs : costs_of(arm)) {
            raise_cost(costs, CostKind::load, usage.load_seconds);
            if (held_bytes > 0) {
                raise_cost(costs, is_on_cpu ? CostKind::host_memory : CostKind::device_memory, held_bytes);
            }
        }
    }

    /// In each of the group's cells that the arm takes part in.
    std::vector<std::reference_wrapper<ArmCosts>> costs_of(std::size_t arm) {
        std::vector<std::reference_wrapper<ArmCosts>> costs;
        for (const std::size_t index : group_.cells) {
            if (const std::optional<Side> side = side_in(run_.cells[index], arm)) {
                costs.emplace_back(run_.cells[index].costs[*side]);
            }
        }
        return costs;
    }

    Run& run_;
    Group& group_;
    const Rig& rig_;
    std::map<std::size_t, LibraryWatch> watches_;
    std::map<const Device*, std::optional<std::int64_t>> used_before_;
    /// The cell in which an arm has done a test. A base that several patches share does each once.
    std::map<std::pair<std::size_t, std::string>, std::pair<std::size_t, Side>> tried_;
    Sessions sessions_;
};

void lower_cost(ArmCosts& costs, CostKind kind, std::optional<double> value) {
    if (value && costs.contains(kind)) {
        costs[kind] = std::min(costs[kind], *value);
    }
}

} // namespace

Footprint run_trial(Run& run, Group& group, std::span<const std::size_t> arms, const Rig& rig) {
    return Trial(run, group, rig).run(arms);
}

void retime_start(Run& run, const Group& group, std::size_t arm, const Rig& rig) {
    const std::unique_ptr<Session> session = rig.start(run.arms[arm], group.load);
    const Outcome<Properties> reply = session->loaded();
    for (const std::size_t index : working_cells(run, group)) {
        Cell& cell = run.cells[index];
        const std::optional<Side> side = side_in(cell, arm);
        if (!side) {
            continue;
        }
        const Outcome<Try> tried =
            reply ? try_once(*session, warm_up_for(whole_work(cell)), rig) : reply.failure();
        if (!tried) {
            cell.failures[*side] = tried.failure();
            return;
        }
        lower_cost(cell.costs[*side], CostKind::load, session->usage().load_seconds);
        lower_cost(cell.costs[*side], CostKind::first_request, tried->waited_seconds());
    }
    session->dismiss();
}

} // namespace fuselab::bench
