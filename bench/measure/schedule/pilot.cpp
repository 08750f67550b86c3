#include "bench/measure/schedule/pilot.hpp"

#include "bench/measure/schedule/occupation.hpp"
#include "bench/measure/schedule/proof.hpp"
#include "bench/measure/schedule/trial.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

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

bool starts_differ(const Cell& cell) {
    return std::ranges::any_of(material_changes(cell.costs), [](const CostChange& change) {
        return change.kind == CostKind::load || change.kind == CostKind::first_request;
    });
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

/// A GPU with memory of its own refuses what it cannot hold. The host does not: it swaps, kills something or,
/// where a GPU shares its memory, hangs. So the host is never put to the test.
class Pilot {
public:
    Pilot(Run& run, Group& group, const TimingOptions& timing, const Rig& rig)
        : run_(run),
          group_(group),
          timing_(timing),
          rig_(rig),
          arms_(arms_of(run, group.cells)),
          free_bytes_(rig.free_host_bytes()) {}

    void choose_schedule() {
        const std::optional<std::string> reason = reason_to_launch(run_, arms_, timing_);
        if (has_one_memory() && group_.model_bytes() > free_bytes_.value_or(INT64_MAX)) {
            fail(group_.cells,
                 "the model is larger than the free memory, which the GPU shares with the host");
        } else if (reason) {
            try_alone();
            choose_launch(*reason);
        } else if (has_one_memory() ||
                   (!timing_.schedule && !fits(group_.model_bytes() * std::ssize(arms_)))) {
            weigh_alone_first();
        } else {
            try_together();
        }
    }

    /// One slow start may be chance, a cold disk, or a wait for the other arms. On a GPU a second, alone,
    /// tells. A shared processor can be slow for seconds on end, so there more are made while they are cheap.
    void confirm_slow_starts() {
        constexpr double most_seconds = 15;
        const int most_starts = group_.on_gpu ? 1 : 5;
        const double begun = rig_.seconds();
        for (int start = 0; start < most_starts && any_starts_differ(); ++start) {
            start_again(start % 2 == 0 ? Side::patch : Side::base);
            if (rig_.seconds() - begun > most_seconds) {
                break;
            }
        }
    }

private:
    [[nodiscard]] bool any_starts_differ() const {
        return std::ranges::any_of(working_cells(run_, group_),
                                   [&](std::size_t index) { return starts_differ(run_.cells[index]); });
    }

    void start_again(Side first) {
        for (const std::size_t arm : arms_of(run_, working_cells(run_, group_), first)) {
            retime_start(run_, group_, arm, rig_);
        }
    }

    [[nodiscard]] bool fits(std::int64_t bytes) const { return bytes <= free_bytes_.value_or(INT64_MAX); }

    /// By the cards that the arms may take, and once they have loaded, by the GPU that they name.
    [[nodiscard]] bool has_one_memory() const {
        const auto is_named = [&](std::size_t index) {
            return is_one_memory_gpu(find(run_.cells[index].loaded.base, reported::gpu).value_or(""));
        };
        return std::ranges::any_of(group_.cells, is_named) ||
               std::ranges::any_of(cards_under(run_, group_.cells, rig_),
                                   [](const auto& card) { return card->identity().shares_host_memory; });
    }

    void weigh_alone_first() {
        constexpr std::int64_t spare_bytes = 2'000'000'000; // the checks and the census need more
        const std::int64_t needed_bytes = try_alone();
        if (has_one_memory()) {
            if (!fits(needed_bytes + needed_bytes / 10 + spare_bytes)) {
                keep_apart(working_cells(run_, group_));
            }
        } else if (group_.on_gpu) {
            try_together();
        } else {
            choose_launch("the model does not fit in host memory twice");
        }
    }

    void reset() {
        group_.pass_seconds.clear();
        group_.warm_up_seconds = 0;
        group_.starts_at_once = 1;
        group_.starts_beside_checks = 0;
    }

    void note_devices() {
        group_.on_gpu = std::ranges::any_of(group_.cells, [&](std::size_t index) {
            return ran_on_gpu(run_.cells[index].loaded.base) || ran_on_gpu(run_.cells[index].loaded.patch);
        });
    }

    /// Gives the bytes that the arms would need together.
    std::int64_t try_alone() {
        reset();
        std::int64_t bytes = 0;
        for (const std::size_t& arm : arms_) {
            bytes += run_trial(run_, group_, {&arm, 1}, rig_).total_bytes;
        }
        note_devices();
        return bytes;
    }

    /// Whichever arm asks second is refused the memory, so only a start alone shows whether it is at fault.
    void try_together() {
        reset();
        const Footprint footprint = run_trial(run_, group_, arms_, rig_);
        note_devices();
        std::vector<std::size_t> crowded_out = cells_out_of_memory(run_, group_);
        if (crowded_out.empty()) {
            group_.starts_at_once = starts_that_fit(footprint);
            group_.starts_beside_checks = starts_beside_checks(footprint);
            return;
        }
        for (const std::size_t index : crowded_out) {
            run_.cells[index].failures = {};
        }
        try_alone();
        std::erase_if(crowded_out, [&](std::size_t index) { return run_.cells[index].failed(); });
        keep_apart(crowded_out);
    }

    /// Within most of a card, half of the host's free memory, and a core for each process.
    [[nodiscard]] int starts_that_fit(const Footprint& footprint) const {
        if (!footprint.card_share || !free_bytes_ || has_one_memory()) {
            return 1;
        }
        const double host_share =
            static_cast<double>(footprint.host_bytes) / static_cast<double>(*free_bytes_);
        const double starts = std::min({0.9 / *footprint.card_share, 0.5 / std::max(host_share, 1e-9),
                                        static_cast<double>(rig_.cores) / static_cast<double>(arms_.size())});
        return std::max(1, static_cast<int>(starts));
    }

    /// The checks have two processes, with larger contexts, and for a moment a third that is ending.
    [[nodiscard]] int starts_beside_checks(const Footprint& footprint) const {
        constexpr double checks_starts = 1.75;
        const double on_card = footprint.card_share ? 1 / *footprint.card_share - checks_starts : 0;
        return static_cast<int>(std::clamp(on_card, 0.0, group_.starts_at_once - 1.0));
    }

    /// These cells work only with one arm loaded at a time.
    void keep_apart(std::span<const std::size_t> cells) {
        if (timing_.schedule == Schedule::resident) {
            fail(cells, "the arms fit in memory only one at a time; use --schedule launch");
        } else {
            choose_launch("the arms do not fit in memory together");
        }
    }

    void fail(std::span<const std::size_t> cells, const std::string& message) {
        const Failure crowded{Status::out_of_memory, message};
        for (const std::size_t index : cells) {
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
    std::optional<std::int64_t> free_bytes_; // of the host, before any arm has started
};

} // namespace

void run_pilot(Run& run, Group& group, const TimingOptions& timing, const Rig& rig) {
    group.why_that_schedule = timing.schedule ? "as asked" : "the arms fit in memory together";
    Pilot pilot(run, group, timing, rig);
    pilot.choose_schedule();
    pilot.confirm_slow_starts();
    for (const std::size_t index : working_cells(run, group)) {
        run.cells[index].schedule = {group.schedule, group.why_that_schedule};
    }
}

} // namespace fuselab::bench
