// fuselab job: the far end of --on and --parallel. It sweeps one parcel, and reports on standard output.
#include "bench/cli/program.hpp"
#include "bench/cli/real_rig.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/run/fleet/frames.hpp"
#include "bench/run/fleet/lifeline.hpp"
#include "bench/run/fleet/parcel.hpp"
#include "bench/run/sweep/premises.hpp"
#include "bench/run/sweep/sweep.hpp"
#include "bench/store/transfer.hpp"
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
    return arm.facts.contains("tree") ? arm.facts.at("tree") : "";
}

/// The run's own arms where this machine shares its files. Otherwise they are made again, from the same
/// source.
Lineup find_arms(const Run& parcel, const RunRequest& request, Progress& progress) {
    Lineup lineup =
        std::ranges::all_of(parcel.arms, is_here) ? Lineup{parcel.arms} : build_lineup(request, progress);
    if (!std::ranges::equal(lineup.arms, parcel.arms, {}, tree_of, tree_of)) {
        throw Error(ErrorKind::bad_input, "the arms name other source here than where the run began",
                    "fetch the same commits");
    }
    std::ranges::for_each(lineup.arms, [](Arm& arm) { arm.files.clear(); });
    return lineup;
}

void pin_threads(Run& parcel) {
    const std::optional<std::string> allotted = environment_value("SLURM_CPUS_PER_TASK");
    const int threads = allotted ? std::min(usable_cores(), parse_integer(*allotted, 1)) : usable_cores();
    for (Cell& cell : parcel.cells) {
        if (!cell.model.empty()) {
            cell.settings.emplace("threads", std::int64_t{threads});
        }
    }
}

RunRequest request_for(const Run& parcel) {
    if (parcel.machine.at("fuselab") != version()) {
        throw Error(ErrorKind::bad_input, fmt::format("fuselab is {} here, and {} where the run began",
                                                      version(), parcel.machine.at("fuselab")));
    }
    std::error_code absent; // relative paths then start where the job does
    std::filesystem::current_path(parcel.origin.folder, absent);
    RunRequest request = request_of(parcel.origin.settings);
    request.timing.alpha = parcel.alpha;
    if (request.timing.limit_seconds) {
        request.timing.timeout_seconds = request.timing.request_timeout_seconds();
        request.timing.limit_seconds = parcel.seconds;
    }
    return request;
}

void work_on(Run parcel) {
    const RunRequest request = request_for(parcel);
    Progress progress;
    Rig rig = real_rig(request, progress);
    const Lineup lineup = find_arms(parcel, request, progress);
    parcel.arms = lineup.arms;
    require_same_files(parcel, host_name());
    pin_threads(parcel);

    // A failure is reported only along with later signs of life: a scheduler that cancels a job signals its
    // arms too, and that must not pass for their crash.
    constexpr double signal_lag_seconds = 0.5;
    Reporter reporter(parcel);
    const auto report = [&](FrameKind kind) {
        note_files(parcel, host_name());
        send(kind, pack(reporter.report(parcel)));
    };
    rig.save_block = [&](const Run&, const Cell&) { report(FrameKind::report); };
    rig.show_round = [](const Run&, auto) {};
    sweep(parcel, request.timing, request.census, rig);
    pause_for(std::ranges::any_of(parcel.cells, &Cell::failed) ? signal_lag_seconds : 0);
    report(FrameKind::done);
}

int serve(const Invocation& invocation) {
    catch_interrupts();
    const std::string order = take_order(invocation.operands.empty() ? "" : invocation.operands.front());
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
    return 0;
}

} // namespace

Subcommand job_command() {
    return {
        .name = "job",
        .summary = "Run cells for `fuselab run --on`, which starts this itself",
        .operands = {.name = "FOLDER", .help = "Holds the order of a batch job [standard input]", .most = 1},
        .run = serve};
}

} // namespace fuselab::bench
