#include "bench/run/comparison.hpp"

#include "bench/measure/schedule/proof.hpp"
#include "bench/run/cells.hpp"
#include "bench/run/fleet/dispatch.hpp"
#include "bench/run/real_rig.hpp"
#include "bench/run/sweep/inputs.hpp"
#include "bench/run/sweep/sweep.hpp"
#include "bench/store/run_claim.hpp"
#include "bench/store/store.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

std::map<std::string, std::string> this_machine() {
    std::map<std::string, std::string> machine{
        {"host", host_name()}, {"cpu", processor_name()}, {"fuselab", std::string(version())}};
    if (const auto commit = find_support_file("share/fuselab/commit")) {
        machine["fuselab_commit"] = trimmed(read_file(*commit));
    }
    return machine;
}

/// With what a command such as `check` implies, so that `run` can go on with it.
std::vector<std::string> settings_of(const RunRequest& request, const RunContext& context) {
    std::vector<std::string> settings = run_settings(context.settings);
    for (const auto& [setting, holds] :
         {std::pair{"quick=true", request.timing.skipped}, {"no-census=true", request.census.skipped}}) {
        if (holds && std::ranges::count(settings, setting) == 0) {
            settings.emplace_back(setting);
        }
    }
    return settings;
}

constexpr std::string_view interrupted_warning =
    "interrupted; the intervals hold for the rounds that were finished, and --resume goes on";
constexpr std::string_view out_of_time_warning =
    "the time ran out; allow more with --time, or go on with --resume";

/// A run while this process works on it, new or resumed.
class ActiveRun {
public:
    ActiveRun(RunRequest request, std::filesystem::path database, double seconds_so_far)
        : request_(std::move(request)),
          database_(std::move(database)),
          store_(database_),
          rig_(real_rig(request_, progress_, seconds_so_far)) {
        catch_interrupts();
        interrupt_in(request_.timing.limit_seconds);
        if (request_.timing.limit_seconds) {
            *request_.timing.limit_seconds += seconds_so_far; // the run's clock goes on from where it stood
        }
        rig_.save = [this](Run& run) {
            store_.save(run);
            if (is_new_ && !claim_) {
                claim_.emplace(database_, run.id);
            }
        };
        rig_.save_cells = std::bind_front(&Store::save_cells, &store_);
        rig_.save_block = [this](const Run& run, const Cell& cell) { store_.add_block(run, cell); };
    }

    Run begin(const RunContext& context, const RoundListener& listener) {
        Run run{.title = request_.title,
                .started = utc_now(),
                .command_line = context.command_line,
                .machine = this_machine(),
                .origin = {settings_of(request_, context),
                           request_.can_resume ? std::filesystem::current_path() : ""}};
        const Lineup lineup = build_lineup(request_, progress_);
        run.arms = lineup.arms;
        run.warnings = lineup.warnings;
        run.cells = cells_for(request_, lineup);
        std::ranges::for_each(run.arms, [](Arm& arm) { add_fingerprints(arm, {}); });
        run.origin.inputs = current_inputs(run);
        if (listener) {
            rig_.show_round = [show = rig_.show_round, &listener](const Run& now,
                                                                  std::span<const std::size_t> cells) {
                listener(now, cells);
                show(now, cells);
            };
        }
        if (context.on_timed) {
            rig_.start = [start = rig_.start, &context](const Arm& arm, const Load& load) {
                Load heard = load;
                heard.on_timed = std::bind_front(context.on_timed, arm, load);
                return start(arm, heard);
            };
        }
        rig_.is_unattended = context.is_unattended;
        is_new_ = true;
        return finish(run);
    }

    Run resume(Run run) {
        require_same_inputs(run);
        require_same_files(run, host_name());
        run.warnings.resize(run.warnings.size() - std::exchange(run.closing_warnings, 0));
        progress_.lasting(fmt::format("resuming run {}", run.id));
        return finish(run);
    }

private:
    Run finish(Run& run) {
        std::optional<std::string> why_cut_short;
        try {
            sweep_or_dispatch(run);
            run.finished = true;
        } catch (const Interrupted&) {
            run.finished = !was_signalled();
            why_cut_short = was_signalled() ? interrupted_warning : out_of_time_warning;
        } catch (const Error& error) {
            rethrow(error, run);
        }
        run.finished = run.finished && std::ranges::none_of(run.cells, &Cell::lost);
        conclude(run, request_.census, rig_, why_cut_short);
        interrupt_in(std::nullopt);
        return store_.load(run.id);
    }

    void sweep_or_dispatch(Run& run) {
        if (!request_.fleet.uses_jobs()) {
            sweep(run, request_.timing, request_.census, rig_);
            return;
        }
        if (run.origin.files_by_host.empty()) {
            note_files(run, host_name());
        }
        rig_.model_file = std::identity(); // each job finds or makes its own
        dispatch(run, open_places(request_.fleet, run, *rig_.pool), request_.timing, request_.census, rig_);
    }

    [[noreturn]] void rethrow(const Error& error, const Run& run) {
        const bool has_evidence =
            std::ranges::any_of(run.cells, [](const Cell& cell) { return !cell.blocks.empty(); });
        if (error.kind() == ErrorKind::bad_input && is_new_ && !has_evidence) {
            store_.discard(run);
        }
        if (error.kind() == ErrorKind::bad_input || run.id == 0) {
            throw error;
        }
        throw Error(error.kind(), error.what(),
                    fmt::format("what was stored is kept, and --resume {} goes on from there", run.id));
    }

    RunRequest request_;
    std::filesystem::path database_;
    Progress progress_;
    Store store_;
    Rig rig_;
    bool is_new_ = false;
    std::optional<RunClaim> claim_; // a resumed run is claimed before it is read
};

} // namespace

Run run_comparison(const RunRequest& request, const RunContext& context, const RoundListener& listener) {
    return ActiveRun(request, context.database, 0).begin(context, listener);
}

Run resume_comparison(Run run, const std::filesystem::path& database) {
    const RunRequest request = request_of(run.origin.settings);
    ActiveRun active(request, database, run.seconds);
    return active.resume(std::move(run));
}

} // namespace fuselab::bench
