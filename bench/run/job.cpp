#include "bench/run/job.hpp"

#include "bench/config/values.hpp"
#include "bench/run/fleet/frames.hpp"
#include "bench/run/fleet/lifeline.hpp"
#include "bench/run/fleet/subrun.hpp"
#include "bench/run/real_rig.hpp"
#include "bench/run/sweep/inputs.hpp"
#include "bench/run/sweep/sweep.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/descriptor.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace fuselab::bench {
namespace {

void send(FrameKind kind, std::string body) {
    write_output(encode({kind, std::move(body)}));
}

bool is_here(const Arm& arm) {
    return arm.build_failure ||
           ((arm.folder.empty() || std::filesystem::exists(arm.folder)) &&
            (!arm.wrapper.empty() || find_program(arm.command.front(), arm.environment)));
}

std::string tree_of(const Arm& arm) {
    return arm.fact("tree");
}

/// The run's own arms where this machine shares its files. Otherwise they are made again, from the same
/// source.
Lineup find_arms(const Run& subrun, const RunRequest& request, Progress& progress) {
    Lineup lineup =
        std::ranges::all_of(subrun.arms, is_here) ? Lineup{subrun.arms} : build_lineup(request, progress);
    if (!std::ranges::equal(lineup.arms, subrun.arms, {}, tree_of, tree_of)) {
        throw Error(ErrorKind::bad_input, "the arms name other source here than where the run began",
                    "fetch the same commits");
    }
    std::ranges::for_each(lineup.arms, [](Arm& arm) { arm.files.clear(); });
    return lineup;
}

void pin_threads(Run& subrun) {
    const std::optional<std::string> allotted = environment_value("SLURM_CPUS_PER_TASK");
    const int threads = allotted ? std::min(usable_cores(), parse_integer(*allotted, 1)) : usable_cores();
    for (Cell& cell : subrun.cells) {
        if (!cell.model.empty()) {
            cell.settings.emplace(setting::threads.key, std::int64_t{threads});
        }
    }
}

RunRequest request_for(const Run& subrun) {
    if (subrun.machine.at("fuselab") != version()) {
        throw Error(ErrorKind::bad_input, fmt::format("fuselab is {} here, and {} where the run began",
                                                      version(), subrun.machine.at("fuselab")));
    }
    std::error_code absent; // relative paths then start where the job does
    std::filesystem::current_path(subrun.origin.folder, absent);
    RunRequest request = request_of(subrun.origin.settings);
    request.timing.alpha = subrun.alpha;
    if (request.timing.limit_seconds) {
        request.timing.timeout_seconds = request.timing.request_timeout_seconds();
        request.timing.limit_seconds = subrun.seconds;
    }
    return request;
}

void work_on(Run subrun) {
    const RunRequest request = request_for(subrun);
    Progress progress;
    Rig rig = real_rig(request, progress);
    const Lineup lineup = find_arms(subrun, request, progress);
    subrun.arms = lineup.arms;
    require_same_files(subrun, host_name());
    pin_threads(subrun);

    // A failure is reported only along with later signs of life: a scheduler that cancels a job signals its
    // arms too, and that must not pass for their crash.
    constexpr double signal_lag_seconds = 0.5;
    Reporter reporter(subrun);
    const auto report = [&](FrameKind kind) {
        note_files(subrun, host_name());
        send(kind, pack(reporter.report(subrun)));
    };
    rig.save_block = [&](const Run&, const Cell&) { report(FrameKind::report); };
    rig.show_round = [](const Run&, auto) {};
    sweep(subrun, request.timing, request.census, rig);
    pause_for(std::ranges::any_of(subrun.cells, &Cell::failed) ? signal_lag_seconds : 0);
    report(FrameKind::done);
}

} // namespace

void serve_job(const std::string& folder) {
    catch_interrupts();
    const std::string order = take_order(folder);
    send(FrameKind::hello, host_name());
    try {
        work_on(unpack(order));
    } catch (const Interrupted&) {
        send(FrameKind::error, "it was cancelled, or ran past its time limit, on " + host_name());
        throw;
    } catch (const std::exception& error) {
        send(FrameKind::error, fmt::format("{}: {}", host_name(), error.what()));
        throw;
    }
}

} // namespace fuselab::bench
