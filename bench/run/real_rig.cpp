#include "bench/run/real_rig.hpp"

#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/engine_names.hpp"
#include "bench/checks/checker.hpp"
#include "bench/measure/devices/pool.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"

#include <chrono>
#include <random>

namespace fuselab::bench {
namespace {

Pairing pairing_of(const CheckTarget& target) {
    return {{&target.base, &target.patch}, target.load,  target.start,
            !target.one_at_a_time,         target.cells, target.make_room};
}

Rig with_checks(Rig rig, const CheckOptions& options) {
    if (!options.kinds.empty()) {
        const auto checker = std::make_shared<Checker>(options);
        rig.check = [checker](const CheckTarget& target) { return checker->check(pairing_of(target)); };
        rig.check_load = [checker](const CheckTarget& target) {
            return checker->first_load(pairing_of(target));
        };
        rig.check_timed = [checker](std::vector<Check>& checks, const CheckTarget& target, const Cell& cell,
                                    const Both<std::vector<Sample>>& samples) {
            checker->check_rounds(checks, pairing_of(target), cell, samples);
        };
    }
    return rig;
}

} // namespace

Rig real_rig(const RunRequest& request, Progress& progress, double seconds_so_far) {
    Rig rig{.start = start_session,
            .seconds =
                [seconds_so_far, begun = std::chrono::steady_clock::now()] {
                    return seconds_so_far +
                           std::chrono::duration<double>(std::chrono::steady_clock::now() - begun).count();
                },
            .coin = [] { return std::random_device()() % 2 == 0; },
            .model_file =
                [&](const std::string& model) {
                    return model_file(model, [&](const std::string& line) { progress.passing(line); });
                },
            .free_host_bytes = available_memory_bytes,
            .cores = usable_cores(),
            .pool = std::make_shared<DevicePool>(find_vendors(), lock_folder(), request.timing.wait_seconds,
                                                 [&](const std::string& line) { progress.lasting(line); }),

            .show_activity = [&](const std::string& activity) { progress.passing(activity); },
            .show_round = [&](const Run& run,
                              std::span<const std::size_t> cells) { progress.round(run, cells); }};
    return with_checks(std::move(rig), request.checks);
}

Lineup build_lineup(const RunRequest& request, Progress& progress) {
    try {
        return line_up(request.arms, [&](builder::Note note, std::string_view line) {
            note == builder::Note::lasting ? progress.lasting(std::string(line))
                                           : progress.passing(std::string(line));
        });
    } catch (const Interrupted&) {
        if (was_signalled()) {
            throw;
        }
        throw Error(ErrorKind::system, "the time ran out while the arms were being built",
                    "allow more with --time");
    }
}

} // namespace fuselab::bench
